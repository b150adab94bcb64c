#include "runtime/model_router.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "definition/function_providers.hpp"
#include "runtime/function_model.hpp"

namespace stepwell::engine {
namespace {

constexpr std::string_view script_prefix = "script:";
constexpr workflows::CallPolicy default_policy{.timeout = std::chrono::minutes(10)};

models::Endpoint make_endpoint(const std::string& name, const workflows::Provider* provider) {
  if (provider == nullptr) return {name};
  const workflows::Scope scope;
  models::Endpoint endpoint{
      .name = name, .api = provider->api, .key_env = provider->key_env, .stream = provider->stream};
  if (provider->base_url) endpoint.base_url = provider->base_url.evaluate(scope).text();
  for (const auto& [header, value] : provider->headers)
    endpoint.headers.emplace_back(header, value.evaluate(scope).text());
  return endpoint;
}

}  // namespace

double ModelRoute::compute_cost(const models::TokenUsage& tokens) const {
  if (!price) return 0;
  const auto get_cost = [](std::int64_t count, double per_million) {
    return static_cast<double>(count) * per_million / 1e6;
  };
  return get_cost(std::max<std::int64_t>(tokens.input - tokens.cached - tokens.cache_write, 0), price->input) +
         get_cost(tokens.cached, price->cached_input.value_or(price->input)) +
         get_cost(tokens.cache_write, price->cache_write.value_or(price->input)) +
         get_cost(tokens.output, price->output);
}

void ModelRoute::require_price() const {
  if (!price) throw Error("no_price", std::format("a cost limit needs a price for {}, under `providers`", quote(name)));
}

ModelRoute ModelRouter::make_route(const workflows::WorkflowFile& file, const std::string& name) const {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos || colon + 1 == name.size()) {
    throw Error("unknown_provider", quote(name) + " is not provider:model, such as openai-chat:gpt-4o-mini");
  }
  const std::string provider_name = name.substr(0, colon);
  const std::string model_name = name.substr(colon + 1);
  const auto declared = file.providers.find(provider_name);
  const workflows::Provider* provider = declared == file.providers.end() ? nullptr : &declared->second;

  ModelRoute route{.name = name, .policy = provider != nullptr ? provider->policy : default_policy};
  if (provider != nullptr) {
    if (!provider->models.empty() && !std::ranges::contains(provider->models, model_name)) {
      throw Error("model_not_allowed", std::format("{} is not among the models of {}: {}", quote(model_name),
                                                   provider_name, join_strings(provider->models, ", ")));
    }
    if (const auto price = provider->prices.find(model_name); price != provider->prices.end())
      route.price = price->second;
  }

  const models::Endpoint endpoint = make_endpoint(provider_name, provider);
  if (services_->options.model) route.model = services_->options.model(name);
  if (!route.model && name.starts_with(script_prefix)) {
    route.model = services_->load_scripted_model(file.directory / model_name);
    if (!route.price) route.price.emplace();
    // A script plays its error on every attempt, so no wait would help.
    route.waits_for_recovery = route.policy.is_retry_for_explicit;
  }
  if (!route.model) {
    const ProviderFunction* function = find_provider_function(services_->options.providers, file, provider_name);
    route.model = function != nullptr ? make_function_model(*services_, *function, name)
                                      : services_->providers.connect(endpoint, model_name);
  }
  if (services_->options.wrap_model) route.model = services_->options.wrap_model(name, std::move(route.model));
  route.traffic = services_->traffic.get_model_control(name, endpoint.base_url, route.policy);
  return route;
}

std::vector<const ModelRoute*> ModelRouter::get_routes(const workflows::Agent& agent, const workflows::Scope& scope,
                                                       const std::string& override_model) {
  if (override_model.empty() && !agent.model) {
    throw Error("no_model", std::format("{} has no model: give `model` in the workflow, or --model", agent.name));
  }
  const Json value = override_model.empty() ? agent.model.evaluate(scope) : Json(override_model);
  const bool is_computed = override_model.empty() && agent.model.get_constant() == nullptr;
  std::vector<const ModelRoute*> routes;
  for (const Json& each : value.is_array() ? value.items() : std::span(&value, 1)) {
    const std::pair key(agent.file, each.text());
    // An expression may pass on a run's input, which must not be able to name any file on the machine.
    if (is_computed && key.second.starts_with(script_prefix) &&
        (key.second.find("..") != std::string::npos || key.second[script_prefix.size()] == '/')) {
      throw Error("model_not_allowed", "a script that an expression picks must lie beneath the workflow's directory");
    }
    auto found = routes_.find(key);
    if (found == routes_.end()) found = routes_.emplace(key, make_route(*agent.file, key.second)).first;
    routes.push_back(&found->second);
  }
  if (routes.empty()) throw Error("no_model", agent.name + " has an empty list of models");
  return routes;
}

void ModelRouter::validate_routes(const workflows::Plan& plan, const std::string& override_model, bool has_cost_limit) {
  const workflows::Scope empty_scope;
  for (const workflows::Agent& agent : plan.agents) {
    if (override_model.empty() && agent.model && agent.model.get_constant() == nullptr) {
      if (!services_->options.model) require_provider_functions(services_->options.providers, *agent.file);
      continue;
    }
    for (const ModelRoute* route : get_routes(agent, empty_scope, override_model)) {
      if (has_cost_limit || agent.limits.cost || plan.root().limits.cost) route->require_price();
    }
  }
}

std::string make_model_path_absolute(const std::string& name) {
  if (!name.starts_with(script_prefix) || name == script_prefix) return name;
  return std::string(script_prefix) + std::filesystem::absolute(name.substr(script_prefix.size())).string();
}

}  // namespace stepwell::engine
