#include "dialects/openai.hpp"

#include "request_encoding.hpp"
#include "schemas.hpp"

namespace stepwell::models::openai {
namespace {

Json add_schema(const Target& target, Json::Members members, const char* key, const Json& schema) {
  const auto strict = target.has_quirk(quirk::strict) ? make_openai_strict_schema(schema) : std::nullopt;
  members.push_back({key, strict                            ? *strict
                          : target.has_quirk(quirk::strict) ? normalize_schema(schema)
                                                            : make_grammar_schema(schema)});
  members.push_back({"strict", value_if(strict.has_value(), true)});
  return make_object(std::move(members));
}

}  // namespace

http::Headers make_bearer_headers(const Target& /*target*/, const std::string& key) {
  if (key.empty()) return {};
  return {{"Authorization", "Bearer " + key}};
}

void write_user(std::string& out, const Message& message) {
  append_quoted(out, R"({"role":"user","content":)", replace_blank_text(message.text)) += '}';
}

Json make_function(const Target& target, const ToolDeclaration& tool) {
  return add_schema(target, {{"name", tool.name}, {"description", tool.description}}, "parameters", tool.parameters);
}

Json make_named_schema(const Target& target, const Json& schema) {
  return add_schema(target, {{"name", "answer"}}, "schema", schema);
}

Json get_temperature(const Target& target, const Request& request, std::string_view effort) {
  const bool is_reasoning = effort.empty() ? target.has_quirk(quirk::reasons_by_default) : effort != "none";
  return value_if(!is_reasoning || !target.has_quirk(quirk::reasoning_model), to_nullable(request.temperature));
}

TokenUsage read_usage(const Json& usage, std::string_view input, std::string_view output) {
  const auto read_total = [&usage](std::string_view details) {
    return read_token_count(usage[details.substr(0, details.rfind('_'))]);
  };
  return {.input = read_total(input),
          .output = read_total(output),
          .cached = read_token_count(usage[input]["cached_tokens"]),
          .cache_write = read_token_count(usage[input]["cache_write_tokens"]),
          .reasoning = read_token_count(usage[output]["reasoning_tokens"])};
}

std::string read_arguments(const Json& arguments) { return arguments.is_null() ? "" : arguments.text(); }

}  // namespace stepwell::models::openai
