// The command line, with a tool that reports progress and an in-process model.
#include <filesystem>
#include <thread>

#include <stepwell/stepwell.hpp>

namespace {

struct Report {
  double fraction = 0;
  std::string message;
  std::string until_file;  ///< the tool continues once this file exists
};
BOOST_DESCRIBE_STRUCT(Report, (), (fraction, message, until_file))

struct Import {
  std::vector<Report> reports;
};
BOOST_DESCRIBE_STRUCT(Import, (), (reports))

std::string import_pages(const Import& args, stepwell::Call& call) {
  for (const Report& report : args.reports) {
    call.report_progress(report.fraction, report.message);
    while (!std::filesystem::exists(report.until_file) && !call.stop_token().stop_requested())
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return "imported";
}

}  // namespace

int main(int argc, char** argv) {
  stepwell::Tools tools;
  tools.add({.name = "import_pages", .effect = stepwell::Effect::idempotent}, import_pages);
  stepwell::EngineOptions options;
  options.providers.add("local", [](const stepwell::ModelRequest& request) {
    return request.model + " read " + request.messages.back().text;
  });
  return stepwell::main(argc, argv, std::move(tools), std::move(options));
}
