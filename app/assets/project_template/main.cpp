// The stepwell command line, with a custom C++ tool.
#include <map>
#include <string>

#include <stepwell/reflection.hpp>

struct Forecast {
  int celsius;
  bool rain;
};

// A tool that changes something takes Effect::once (the default) or Effect::idempotent.
[[= stepwell::tool("Tomorrow's weather in a city", stepwell::Effect::none)]] Forecast forecast(
    const std::string& city) {
  static const std::map<std::string, Forecast> forecasts{{"Lisbon", {21, false}}, {"Bergen", {9, true}}};
  const auto found = forecasts.find(city);
  if (found == forecasts.end()) throw stepwell::Refusal("There is no forecast for " + city);
  return found->second;
}

int main(int argc, char** argv) {
  stepwell::Tools tools;
  tools.add<^^forecast>();
  return stepwell::main(argc, argv, std::move(tools));
}
