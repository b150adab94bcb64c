#include "http/authentication.hpp"

#include <algorithm>
#include <format>
#include <span>

#include <boost/algorithm/string/predicate.hpp>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/workflows/compile.hpp>

namespace stepwell::app::service {
namespace {

constexpr std::size_t min_public_token_length = 16;

// A tenant name has no slash, because a slash terminates it in a stored run id.
constexpr std::string_view tokens_schema = R"({
  "type": "array",
  "minItems": 1,
  "items": {
    "type": "object",
    "required": ["token", "user"],
    "additionalProperties": false,
    "properties": {
      "token": {"type": "string"},
      "user": {"type": "string", "minLength": 1, "maxLength": 200},
      "tenant": {"type": "string", "pattern": "^[A-Za-z0-9_][A-Za-z0-9_.@-]*$", "maxLength": 64},
      "roles": {"type": "array", "items": {"type": "string"}, "default": []},
      "operator": {"type": "boolean", "default": false},
      "read_only": {"type": "boolean", "default": false},
      "limits": {
        "type": "object",
        "additionalProperties": false,
        "properties": {
          "concurrency": {"type": "integer", "minimum": 1, "maximum": 1000000000},
          "cost_per_day": {"type": "number", "exclusiveMinimum": 0}
        }
      }
    }
  }
})";

/// Parser and schema messages quote the file, which contains tokens, so only the location is reported.
Json parse_token_entries(std::string_view text, const std::string& file) {
  const Schema schema(Json::parse(tokens_schema));
  std::string_view expectation =
      "a list of {token, user, tenant, roles, limits}, where a tenant is up to 64 letters, digits and _.@-";
  try {
    const Conformed entries = schema.conform(workflows::read_data(text, file, schema));
    if (entries.faults.empty()) return entries.value;
    const std::span first_fault = std::span(entries.faults).first(1);
    if (first_fault.front().path.contains("].limits")) {
      expectation =
          "`limits: {concurrency, cost_per_day}`, where concurrency is a whole number from 1 up, and cost_per_day a "
          "number above 0";
    }
    throw workflows::locate_validation_errors(text, file, first_fault);
  } catch (const workflows::LoadError& error) {
    const workflows::Diagnostic& first = error.diagnostics().front();
    throw Error("invalid_tokens", std::format("{}:{}:{}: expected {}", file, first.line, first.column, expectation));
  }
}

}  // namespace

bool Principal::try_acquire_request(std::int64_t requests_per_second, Time now) {
  const auto rate = static_cast<double>(requests_per_second);
  const std::chrono::duration<double> elapsed =
      std::max(now - std::exchange(last_request_time_, now), Duration::zero());
  bucket_level_ = std::max(bucket_level_ - elapsed.count() * rate, 0.0);
  if (bucket_level_ + 1 > rate) return false;
  bucket_level_ += 1;
  return true;
}

TokenRegistry TokenRegistry::from_operator_token(const std::string& token) {
  TokenRegistry tokens;
  Principal principal;
  principal.user = "operator";
  tokens.add_token(token, std::move(principal), "STEPWELL_TOKEN");
  return tokens;
}

TokenRegistry TokenRegistry::parse(std::string_view text, const std::string& file) {
  TokenRegistry tokens;
  const Json entries = parse_token_entries(text, file);
  for (const Json& entry : entries.items()) {
    const std::string source = std::format("entry {} of {}", tokens.principals_.size() + 1, file);
    // An omitted `tenant` must not grant operator access.
    if (entry["operator"].as_bool() == entry["tenant"].is_string())
      throw Error("invalid_tokens", source + " needs either a `tenant`, or `operator: true` to see every run");
    Principal principal;
    principal.user = entry["user"].as_string();
    principal.tenant = entry["tenant"].string_or("");
    principal.roles = entry["roles"];
    principal.read_only = entry["read_only"].as_bool();
    if (!principal.tenant.empty()) {
      tokens.add_tenant_limits(principal.tenant, entry["limits"], source);
    } else if (!entry["limits"].is_null()) {
      throw Error("invalid_tokens", source + " has `limits`, which apply to a `tenant`, and an operator has none");
    }
    tokens.add_token(entry["token"].as_string(), std::move(principal), source);
  }
  return tokens;
}

void TokenRegistry::add_token(std::string_view token, Principal principal, const std::string& source) {
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    throw Error("invalid_tokens", source + ": a token is ASCII text, not empty and with no spaces");
  if (!principals_.try_emplace(compute_digest({token}), std::move(principal)).second)
    throw Error("invalid_tokens", source + " repeats the token of an earlier one");
  if (token.size() < min_public_token_length && first_short_token_source_.empty()) first_short_token_source_ = source;
}

void TokenRegistry::add_tenant_limits(const std::string& tenant, const Json& limits, const std::string& source) {
  std::optional<TenantLimits>& known = tenant_limits_[tenant];
  if (limits.is_null()) return;
  TenantLimits parsed{.concurrency = limits["concurrency"].to_int()};
  if (const Json* cost = limits.find("cost_per_day")) parsed.cost_per_day = cost->as_number();
  if (known && (known->concurrency != parsed.concurrency || known->cost_per_day != parsed.cost_per_day)) {
    throw Error("invalid_tokens", std::format("{} gives the tenant {} other `limits` than an earlier entry; write them "
                                              "in one entry, or the same in each",
                                              source, quote(tenant)));
  }
  known = parsed;
}

Principal* TokenRegistry::find_principal(std::string_view authorization) {
  constexpr std::string_view scheme = "Bearer ";
  if (!boost::istarts_with(authorization, scheme)) return nullptr;
  const auto found = principals_.find(compute_digest({trim(authorization.substr(scheme.size()))}));
  return found == principals_.end() ? nullptr : &found->second;
}

void TokenRegistry::require_min_token_length() const {
  if (first_short_token_source_.empty()) return;
  throw Error("invalid_tokens", std::format("{}: beyond loopback, a token needs at least {} characters; make one with "
                                            "`openssl rand -hex 16`",
                                            first_short_token_source_, min_public_token_length));
}

}  // namespace stepwell::app::service
