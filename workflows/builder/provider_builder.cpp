#include "builder/provider_builder.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "builder/call_policy.hpp"
#include "builder/plan_type_checker.hpp"
#include "builder/secret_names.hpp"
#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

constexpr CallPolicy default_provider_policy{.timeout = std::chrono::minutes(10)};

/// Appends to `found` the string literals that `node` can yield.
void collect_constant_models(const Node& node, std::vector<const Node*>& found) {
  if (node.op == Op::constant && node.value.is_string()) found.push_back(&node);
  if (node.op != Op::list && node.op != Op::choose && node.op != Op::fallback) return;
  for (const Node& operand : std::span(node.operands).subspan(node.op == Op::choose ? 1 : 0)) {
    collect_constant_models(operand, found);
  }
}

std::vector<const Node*> list_constant_models(const Expression& model) {
  std::vector<const Node*> found;
  if (model) collect_constant_models(*model.get_root(), found);
  return found;
}

/// Splits `provider:model`. Both parts are empty if either is missing.
std::pair<std::string, std::string> split_model(const Node& node) {
  const std::string name = node.value.text();
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == name.size()) return {};
  return {name.substr(0, colon), name.substr(colon + 1)};
}

}  // namespace

void ProviderBuilder::build_provider(const Entry& entry) {
  check_name(*entry.key, diagnostics_);
  const MappingReader keys(entry.value, entry.key->range, "provider", diagnostics_);
  const auto& built_in = context_.catalog.providers;
  if (!std::ranges::contains(built_in, entry.get_name())) {
    const auto closest = find_closest_match(entry.get_name(), built_in);
    if (keys.require_key("api", closest ? "did you mean the built-in provider " + quote(*closest) + "?"
                                        : "a provider that is not built in needs `api` and `base_url`") != nullptr) {
      keys.require_key("base_url");
    }
  }
  Provider provider{.api = keys.read_enum("api").value_or(""),
                    .base_url = values_.compile_text(keys["base_url"]),
                    .key_env = keys.read_text("key_env").value_or(""),
                    .stream = keys.read_boolean("stream"),
                    .headers = values_.compile_headers(keys),
                    .models = keys.read_texts("models"),
                    .policy = read_call_policy(keys, default_provider_policy, diagnostics_)};
  if (!provider.key_env.empty() && !is_identifier(provider.key_env)) {
    diagnostics_.report_error(keys["key_env"]->range, "'key_env' takes the name of an environment variable",
                              "as in `key_env: LOCAL_KEY`");
  }
  for (const Entry& price_entry : keys.read_entries("prices")) {
    const MappingReader price(price_entry.value, price_entry.key->range, "price", diagnostics_);
    price.require_key("input");
    price.require_key("output");
    provider.prices[price_entry.get_name()] = {price.read_number("input").value_or(0),
                                               price.read_number("output").value_or(0),
                                               price.read_number("cached_input"), price.read_number("cache_write")};
  }
  provider.secret_names = list_secret_names(provider);
  check_provider_types(context_, provider);
  symbols_.file.providers[entry.get_name()] = std::move(provider);
  symbols_.providers_file = &symbols_.file;
}

Expression ProviderBuilder::compile_model(const Element* element) {
  if (element != nullptr && element->is_list() && element->items.empty())
    diagnostics_.report_error(element->range, "the list of models is empty");
  Expression model = values_.compile_value(element);
  for (const Node* name : list_constant_models(model)) check_model(*name);
  return model;
}

void ProviderBuilder::check_model(const Node& model) {
  const auto [provider, name] = split_model(model);
  if (provider.empty()) {
    return diagnostics_.report_error(model.range, "expected provider:model, found " + quote(model.value.text()),
                                     "as in `openai:gpt-4o-mini`");
  }
  if (std::ranges::contains(context_.catalog.function_providers, provider))
    symbols_.file.providers.try_emplace(provider, Provider{.policy = default_provider_policy});
  if (const auto declared = symbols_.file.providers.find(provider); declared != symbols_.file.providers.end()) {
    const auto& allowed = declared->second.models;
    if (allowed.empty() || std::ranges::contains(allowed, name)) return;
    return diagnostics_.report_error(model.range,
                                     std::format("{} is not among the models of {}", quote(name), quote(provider)),
                                     suggest_choice(name, allowed));
  }
  std::vector<std::string> known = list_keys(symbols_.file.providers);
  known.insert(known.end(), context_.catalog.providers.begin(), context_.catalog.providers.end());
  if (!std::ranges::contains(known, provider)) {
    diagnostics_.report_error(model.range, "unknown provider " + quote(provider), suggest_choice(provider, known));
  }
}

Limits ProviderBuilder::read_limits(const MappingReader& keys, std::function<std::vector<const Agent*>()> agents) {
  const MappingReader limits = keys.read_nested("limits");
  const auto cost = limits.read_number("cost");
  if (cost)
    symbols_.deferred_checks.emplace_back(
        [this, range = limits.get_key_range("cost"), agents] { check_prices(range, agents()); });
  return {limits.read_integer("turns"), limits.read_integer("tool_calls", 0), limits.read_integer("tokens"), cost};
}

std::vector<const Agent*> ProviderBuilder::list_file_agents() const {
  std::vector<const Agent*> agents;
  std::vector<const WorkflowFile*> files{&symbols_.file};
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& own = context_.step_agents[files[i]];
    agents.insert(agents.end(), own.begin(), own.end());
    for (const WorkflowFile* used : context_.used_files[files[i]]) {
      if (!std::ranges::contains(files, used)) files.push_back(used);
    }
  }
  return agents;
}

void ProviderBuilder::check_prices(SourceRange cost, const std::vector<const Agent*>& agents) {
  for (const Agent* agent : collect_sub_agents(agents)) {
    for (const Node* model : list_constant_models(agent->model)) {
      const auto [provider, name] = split_model(*model);
      const auto& built_in = context_.catalog.providers;
      const auto declared = agent->file->providers.find(provider);
      const bool is_declared = declared != agent->file->providers.end();
      if (provider == "script" || (is_declared && declared->second.prices.contains(name))) continue;
      if (!is_declared && !std::ranges::contains(built_in, provider)) continue;
      diagnostics_.report_error(
          cost, "a limit on cost needs the price of " + quote(model->value.text()),
          std::format("add `providers: {{{}: {{prices: {{{}: {{input: …, output: …}}}}}}}}`, per million tokens",
                      provider, truncate_with_ellipsis(name, 80)));
    }
  }
}

}  // namespace stepwell::workflows
