// The starter project's tool, without reflection.
#include <string>

#include <stepwell/stepwell.hpp>

static_assert(__cplusplus <= 202302L, "stepwell::stepwell must not require C++26");

struct Forecast {
  int celsius;
  bool rain;
};
BOOST_DESCRIBE_STRUCT(Forecast, (), (celsius, rain))

struct Weather {
  Forecast get_forecast(const std::string& city) const { return {city == "Lisbon" ? 21 : 9, city != "Lisbon"}; }
};

int main(int argc, char** argv) {
  const Weather weather;
  stepwell::Tools tools;
  tools.add({.name = "forecast", .effect = stepwell::Effect::none}, &Weather::get_forecast, &weather, {"city"});
  return stepwell::main(argc, argv, std::move(tools));
}
