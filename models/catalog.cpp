// The built-in providers, and the quirks of providers and of models.
#include "catalog.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <format>

#include <boost/container_hash/hash.hpp>

#include <stepwell/base/text.hpp>

namespace stepwell::models {
namespace {

using namespace quirk;
using VariableNames = std::array<const char*, 2>;

struct Provider {
  std::string_view name;
  std::string_view api;
  std::string_view base_url;
  VariableNames url_variables;
  VariableNames key_variables;
  unsigned quirks = 0;
  std::string_view path;  ///< appended to a base URL that has no path
  bool needs_key = true;
};

constexpr unsigned openai_quirks = max_completion_tokens | strict | short_ids;

// clang-format off
constexpr Provider providers[] = {
    {"openai", "openai-responses", "https://api.openai.com/v1", {"OPENAI_BASE_URL"}, {"OPENAI_API_KEY"}, openai_quirks},
    {"openai-chat", "openai-chat", "https://api.openai.com/v1", {"OPENAI_BASE_URL"}, {"OPENAI_API_KEY"}, openai_quirks},
    {"anthropic", "anthropic", "https://api.anthropic.com", {"ANTHROPIC_BASE_URL"}, {"ANTHROPIC_API_KEY"}},
    {"gemini", "gemini", "https://generativelanguage.googleapis.com", {"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"},
     {"GOOGLE_API_KEY", "GEMINI_API_KEY"}},
    {"deepseek", "openai-chat", "https://api.deepseek.com", {"DEEPSEEK_BASE_URL"}, {"DEEPSEEK_API_KEY"},
     no_schema_format | no_forced_choice | reasoning_content},
    {"ollama", "openai-chat", "http://localhost:11434", {"OLLAMA_BASE_URL", "OLLAMA_HOST"}, {"OLLAMA_API_KEY"},
     ignores_choice | no_format_with_tools, "/v1", false},
    {"openrouter", "openai-chat", "https://openrouter.ai/api/v1", {"OPENROUTER_BASE_URL"}, {"OPENROUTER_API_KEY"},
     reasoning_object | no_format_with_tools},
    {"groq", "openai-chat", "https://api.groq.com", {"GROQ_BASE_URL"}, {"GROQ_API_KEY"},
     max_completion_tokens | no_format_with_tools, "/openai/v1"},
    {"mistral", "openai-chat", "https://api.mistral.ai", {"MISTRAL_BASE_URL"}, {"MISTRAL_API_KEY"},
     nine_character_ids | any_for_required | no_stream_options | no_user_after_tool | no_format_with_tools, "/v1"},
    {"azure", "openai-chat", "", {"AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"}, {"AZURE_OPENAI_API_KEY"},
     openai_quirks | api_key_header, "/openai/v1"},
};

/// Models that share quirks. The first matching row applies.
struct ModelFamily {
  std::string_view api;                      ///< a prefix of the dialect name
  std::array<std::string_view, 6> prefixes;  ///< prefixes of the model names
  unsigned quirks;
  std::string_view provider;  ///< empty matches every provider
};

constexpr unsigned reasoning_quirks = max_completion_tokens | reasoning_model | reasons_by_default;

constexpr ModelFamily model_families[] = {
    {"openai-chat", {"gpt-5.6", "gpt-6"}, reasoning_quirks | tools_stop_reasoning},
    {"openai-chat", {"gpt-5.5"}, reasoning_quirks | no_effort_with_tools},
    {"openai-chat", {"gpt-5.4"}, max_completion_tokens | reasoning_model | no_effort_with_tools},
    {"openai", {"gpt-5-chat"}, max_completion_tokens},
    {"openai", {"gpt-5.1-chat", "gpt-5.1-codex", "gpt-5.2-chat", "gpt-5.2-pro", "gpt-5.3-chat", "gpt-5.4-pro"}, reasoning_quirks},
    {"openai", {"gpt-5.1", "gpt-5.2", "gpt-5.3", "gpt-5.4"}, max_completion_tokens | reasoning_model},
    {"openai", {"gpt-5", "gpt-6", "o1", "o3", "o4"}, reasoning_quirks},
    {"openai-chat", {"anthropic/"}, explicit_cache_control, "openrouter"},
    {"anthropic", {"claude-3", "claude-opus-4-0", "claude-opus-4-2", "claude-sonnet-4-0", "claude-sonnet-4-2"},
     thinking_budget | no_schema_format},
    {"anthropic", {"claude-opus-4-1", "claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5"}, thinking_budget},
    {"anthropic", {"claude-opus-4-6", "claude-sonnet-4-6"}, 0},
    {"anthropic", {"claude-fable-5-", "claude-mythos-5-", "claude-opus-5-", "claude-sonnet-5-", "claude-haiku-5-"},
     no_sampling | no_forced_choice | bound_thinking},
    {"anthropic", {"claude-fable", "claude-mythos"}, no_sampling | no_forced_choice},
    {"anthropic", {"claude-"}, no_sampling},
    {"gemini", {"gemini-2", "models/gemini-2"}, thinking_budget | no_format_with_tools},
};
// clang-format on

unsigned get_family_quirks(std::string_view provider, std::string_view api, std::string_view model) {
  const auto matches = [model](std::string_view prefix) { return !prefix.empty() && model.starts_with(prefix); };
  for (const ModelFamily& model_family : model_families) {
    const bool is_in_scope = model_family.provider.empty() || model_family.provider == provider;
    if (is_in_scope && api.starts_with(model_family.api) && std::ranges::any_of(model_family.prefixes, matches))
      return model_family.quirks;
  }
  return 0;
}

/// Returns the name and value of the first of `names` that is set. The value is trimmed, as a key pasted into a file
/// often ends in a newline.
std::pair<std::string_view, std::string> read_first_variable(const VariableNames& names) {
  for (const char* name : names) {
    const char* value = name != nullptr ? std::getenv(name) : nullptr;
    if (value != nullptr && !trim(value).empty()) return {name, std::string(trim(value))};
  }
  return {};
}

[[noreturn]] void throw_invalid_provider(const Endpoint& endpoint, std::string_view reason) {
  throw Error("invalid_provider", std::format("the provider {} {}", quote(endpoint.name), reason));
}

/// Returns the built-in provider that `endpoint` names, or conservative defaults for a declared provider.
Provider find_provider(const Endpoint& endpoint) {
  const auto* found = std::ranges::find(providers, endpoint.name, &Provider::name);
  if (found != std::end(providers)) return *found;
  if (endpoint.api.empty() && endpoint.base_url.empty()) {
    const auto names = list_built_in_providers();
    const auto suggestion = find_closest_match(endpoint.name, names);
    throw Error("unknown_provider",
                std::format("there is no provider {}; {}", quote(endpoint.name),
                            suggestion ? std::format("did you mean '{}'?", *suggestion)
                                       : std::format("declare it under `providers`, or use one of {}",
                                                     join_strings(names, ", "))));
  }
  // vLLM and llama.cpp constrain the whole reply to a format, so the model cannot call a tool.
  return {.quirks = endpoint.api == openai_chat.api ? unsigned{no_format_with_tools} : 0U, .needs_key = false};
}

const Dialect& find_dialect(const Endpoint& endpoint, const Provider& provider) {
  for (const Dialect* dialect : {&openai_chat, &openai_responses, &anthropic, &gemini}) {
    if (dialect->api == (endpoint.api.empty() ? provider.api : endpoint.api)) return *dialect;
  }
  throw_invalid_provider(endpoint, "needs an `api`: openai-chat, openai-responses, anthropic or gemini");
}

std::string read_api_key(const Endpoint& endpoint, const Provider& provider) {
  // An endpoint with `api` and `base_url` is a custom provider. It never gets the key of a built-in one of the same
  // name.
  if (endpoint.key_env.empty() && !endpoint.api.empty() && !endpoint.base_url.empty()) return "";
  const VariableNames names =
      endpoint.key_env.empty() ? provider.key_variables : VariableNames{endpoint.key_env.c_str()};
  const auto [name, key] = read_first_variable(names);
  if (key.empty() && (provider.needs_key || !endpoint.key_env.empty())) {
    throw Error("missing_key", std::format("the provider {} needs a key: set {}{}{}", quote(endpoint.name), names[0],
                                           names[1] != nullptr ? " or " : "", names[1] != nullptr ? names[1] : ""));
  }
  if (std::ranges::any_of(key, [](unsigned char c) { return c < ' ' || c > '~'; })) {
    throw Error("missing_key",
                std::format("{} is not a key: it holds a line break or a character that is not ASCII", name));
  }
  return key;
}

std::string get_base_url(const Endpoint& endpoint, const Provider& provider) {
  if (!endpoint.base_url.empty()) return endpoint.base_url;
  auto [name, url] = read_first_variable(provider.url_variables);
  if (name == "OLLAMA_HOST" && !url.contains("://")) {
    const bool has_port = url.find(':', url.starts_with('[') ? url.find(']') : 0) != std::string::npos;
    return std::format("http://{}{}{}", url.starts_with(':') ? "localhost" : "", url, has_port ? "" : ":11434");
  }
  if (url.empty()) url = provider.base_url;
  if (url.empty()) {
    const char* variable = provider.url_variables[1];
    throw_invalid_provider(
        endpoint, variable != nullptr ? std::format("needs {} or a `base_url`", variable) : "needs a `base_url`");
  }
  return url;
}

/// The dialect's path goes before any query of the base URL, such as Azure's `api-version`.
http::Url make_url(const Endpoint& endpoint, const Provider& provider, const Dialect& dialect, const Target& target,
                   bool stream) {
  const std::string base_url = get_base_url(endpoint, provider);
  const std::size_t query_offset = base_url.find('?');
  std::string url = base_url.substr(0, query_offset);
  while (url.ends_with('/')) url.pop_back();
  if (std::ranges::count(url, '/') == 2) url += provider.path;
  url += dialect.make_path(url, target, stream);
  if (query_offset != std::string::npos) url.append(url.contains('?') ? "&" : "?").append(base_url, query_offset + 1);
  try {
    return http::Url(url);
  } catch (const Error& error) {
    throw_invalid_provider(endpoint, std::format("has a bad base URL: {}", error.what()));
  }
}

}  // namespace

std::vector<std::string> list_built_in_providers() {
  std::vector<std::string> names;
  for (const Provider& provider : providers) names.emplace_back(provider.name);
  return names;
}

std::vector<std::string> list_key_variables() {
  std::vector<std::string> names;
  for (const Provider& provider : providers) {
    for (const char* name : provider.key_variables) {
      if (name != nullptr && !std::ranges::contains(names, name)) names.emplace_back(name);
    }
  }
  return names;
}

Route find_route(const Endpoint& endpoint, const std::string& model) {
  const Provider provider = find_provider(endpoint);
  const Dialect& dialect = find_dialect(endpoint, provider);
  if (model.empty()) throw_invalid_provider(endpoint, "needs the name of a model after the colon");
  const std::string key = read_api_key(endpoint, provider);

  const std::string origin = endpoint.name + ":" + model;
  const Target target{model, origin, boost::hash_value(std::tie(dialect.api, origin)),
                      provider.quirks | get_family_quirks(provider.name, dialect.api, model)};
  Route route{&dialect,
              target,
              make_url(endpoint, provider, dialect, target, false),
              make_url(endpoint, provider, dialect, target, true),
              endpoint.headers,
              {key}};

  http::Headers default_headers = dialect.make_headers(target, key);
  if (target.has_quirk(api_key_header) && !key.empty()) default_headers.emplace_back("api-key", key);
  default_headers.emplace_back("Content-Type", "application/json");
  for (auto& header : default_headers) {
    // A header of `endpoint` overrides the default, except that `anthropic-beta` values accumulate.
    if (header.first == "anthropic-beta" || !http::find_header(endpoint.headers, header.first))
      route.headers.push_back(std::move(header));
  }
  // Of `Bearer TOKEN`, a server may echo only the token.
  for (const auto& [name, value] : endpoint.headers) route.secrets.push_back(value.substr(value.rfind(' ') + 1));
  return route;
}

}  // namespace stepwell::models
