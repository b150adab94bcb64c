#include "cli/exit_code.hpp"

#include <algorithm>

namespace stepwell::app {

int get_exit_code(Status status) {
  switch (status) {
    case Status::succeeded:
    case Status::queued:
      return exit_code::succeeded;
    case Status::waiting:
      return exit_code::waiting;
    case Status::running:
      return exit_code::owned;
    case Status::interrupted:
      return exit_code::interrupted;
    default:
      return exit_code::failed;
  }
}

int get_exit_code(const Error& error) {
  if (error.code() == "owned") return exit_code::owned;
  const bool is_internal = dynamic_cast<const StoreError*>(&error) != nullptr || error.code() == "internal_error";
  return is_internal ? exit_code::failed : exit_code::bad_request;
}

int combine_exit_codes(int first, int second) {
  using namespace exit_code;
  static constexpr int by_severity[] = {interrupted, bad_request, failed, owned, waiting, succeeded};
  return std::ranges::find(by_severity, first) < std::ranges::find(by_severity, second) ? first : second;
}

}  // namespace stepwell::app
