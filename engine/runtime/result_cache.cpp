#include "runtime/result_cache.hpp"

#include <stepwell/base/digest.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {

std::string make_cache_key(const RunContext& run, std::initializer_list<std::string_view> parts) {
  return "cache/" +
         compute_digest({run.get_definition().hash, run.get_user_context().canonical(), compute_digest(parts)}) +
         run.get_key_suffix();
}

Task<std::optional<Json>> read_cache(RunContext& run, const std::string& name) {
  const std::string text = co_await run.read_key(name);
  if (text.empty()) co_return std::nullopt;
  co_return parse_stored_json(text);
}

storage::KeyWrite make_cache_write(const RunContext& run, const std::string& name, const Json& value,
                                   Duration lifetime) {
  return {.name = name, .value = value.dump(), .expires = run.now() + lifetime};
}

}  // namespace stepwell::engine
