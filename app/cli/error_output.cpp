#include "cli/error_output.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <stepwell/engine/engine.hpp>

#include "cli/exit_code.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {

std::string format_error(const Error& error) {
  return dynamic_cast<const LoadError*>(&error) != nullptr ? error.what() : "error: " + std::string(error.what());
}

Json error_to_json(const Error& error) {
  Json json = Json().with("code", error.code()).with("message", error.what());
  const auto* load_error = dynamic_cast<const LoadError*>(&error);
  if (load_error == nullptr) return json;
  Json::Items diagnostics;
  for (const auto& diagnostic : load_error->diagnostics()) {
    diagnostics.push_back(Json::object({{"file", diagnostic.file},
                                        {"line", diagnostic.line},
                                        {"column", diagnostic.column},
                                        {"message", diagnostic.message},
                                        {"hint", diagnostic.hint}}));
  }
  if (!load_error->version().empty()) json = json.with("version", load_error->version());
  return json.with("diagnostics", Json::array(std::move(diagnostics)));
}

int print_error(const Error& error, bool prints_json) {
  const bool is_broken_pipe =
      error.code() == "output_closed" && std::string_view(error.what()).ends_with(std::strerror(EPIPE));
  if (!is_broken_pipe) print_stderr(format_error(error));
  if (error.code() == "output_closed") return exit_code::failed;
  if (prints_json) std::puts(Json().with("error", error_to_json(error)).dump().c_str());
  return get_exit_code(error);
}

}  // namespace stepwell::app
