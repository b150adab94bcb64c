#include "telemetry/tracing/otel_config.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

namespace stepwell::telemetry {
namespace {

struct EnvironmentVariable {
  explicit EnvironmentVariable(std::string variable) : name(std::move(variable)) {
    if (const char* found = std::getenv(name.c_str())) value = trim(found);
  }

  explicit operator bool() const { return !value.empty(); }

  std::string to_lowercase() const {
    std::string lower = value;
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
  }

  std::string name;
  std::string value;
};

/// Returns the variable for traces if it is set, else the variable for all signals.
EnvironmentVariable get_otlp_variable(const std::string& suffix) {
  const EnvironmentVariable traces_variable("OTEL_EXPORTER_OTLP_TRACES_" + suffix);
  return traces_variable ? traces_variable : EnvironmentVariable("OTEL_EXPORTER_OTLP_" + suffix);
}

std::vector<std::string_view> split_by_comma(std::string_view text) {
  std::vector<std::string_view> parts;
  for (const auto field : std::views::split(text, ',')) {
    if (const std::string_view part = trim(std::string_view(field)); !part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string decode_percent_escapes(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return to_valid_utf8(decoded);
}

class OtelConfigReader {
 public:
  explicit OtelConfigReader(const Tracing::WarningHandler& on_warning) : on_warning_(on_warning) {}

  OtelConfig read_config() const {
    OtelConfig config;
    if (EnvironmentVariable("OTEL_SDK_DISABLED").to_lowercase() == "true") return config;
    const EnvironmentVariable exporters("OTEL_TRACES_EXPORTER");
    const std::string names = exporters ? exporters.to_lowercase() : get_otlp_variable("ENDPOINT") ? "otlp" : "none";
    for (const std::string_view name : split_by_comma(names)) {
      if (name == "otlp") {
        config.collector = read_collector();
      } else if (name == "console") {
        config.has_console_exporter = true;
      } else if (name != "none") {
        on_warning_(std::format("{} has {}, which is ignored: use otlp, console or none", exporters.name, quote(name)));
      }
    }
    if (!config.collector && !config.has_console_exporter) return config;

    BatchConfig& batch_config = config.batch_config;
    batch_config.schedule_delay =
        Duration(read_count(EnvironmentVariable("OTEL_BSP_SCHEDULE_DELAY"), batch_config.schedule_delay.count()));
    batch_config.max_queue_span_count =
        read_count(EnvironmentVariable("OTEL_BSP_MAX_QUEUE_SIZE"), batch_config.max_queue_span_count);
    batch_config.max_batch_span_count =
        std::min(read_count(EnvironmentVariable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), batch_config.max_batch_span_count),
                 batch_config.max_queue_span_count);
    config.sampler = read_sampler();
    const std::string content =
        EnvironmentVariable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").to_lowercase();
    if (content == "true" || content == "span_only" || content == "span_and_event")
      config.max_content_bytes = read_count(EnvironmentVariable("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"), 16'384);
    return config;
  }

 private:
  std::optional<CollectorConfig> read_collector() const {
    const EnvironmentVariable protocol = get_otlp_variable("PROTOCOL");
    if (protocol && protocol.to_lowercase() != "http/protobuf" && protocol.to_lowercase() != "http/json") {
      on_warning_(
          std::format("no spans will be sent, as {} is {}: use http/protobuf or http/json, usually on port 4318",
                      protocol.name, quote(protocol.value)));
      return std::nullopt;
    }
    const EnvironmentVariable endpoint = get_otlp_variable("ENDPOINT");
    std::string url = endpoint ? endpoint.value : "http://localhost:4318";
    if (endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT") {
      const std::size_t query = std::min(url.find('?'), url.size());
      url.insert(query, url.substr(0, query).ends_with('/') ? "v1/traces" : "/v1/traces");
    }
    for (const char* suffix : {"CERTIFICATE", "CLIENT_CERTIFICATE"}) {
      if (const EnvironmentVariable unsupported = get_otlp_variable(suffix))
        on_warning_(unsupported.name +
                    " is ignored: SSL_CERT_FILE sets the trusted certificates, and no client certificate is sent");
    }
    try {
      CollectorConfig collector{
          .url = http::Url(url), .headers = read_pairs(get_otlp_variable("HEADERS")), .resource = read_resource()};
      if (protocol.to_lowercase() == "http/json") collector.encoding = &json_encoding;
      collector.timeout = Duration(read_count(get_otlp_variable("TIMEOUT"), collector.timeout.count()));
      return collector;
    } catch (const Error& error) {
      on_warning_(std::format("no spans will be sent, as {} cannot be used: {}", endpoint.name, error.what()));
      return std::nullopt;
    }
  }

  std::map<std::string, std::string> read_resource() const {
    std::map<std::string, std::string> resource{{"service.name", "stepwell"},
                                                {"telemetry.sdk.name", "stepwell"},
                                                {"telemetry.sdk.language", "cpp"},
                                                {"telemetry.sdk.version", STEPWELL_VERSION}};
    for (auto& [key, value] : read_pairs(EnvironmentVariable("OTEL_RESOURCE_ATTRIBUTES")))
      resource[key] = std::move(value);
    if (const EnvironmentVariable service("OTEL_SERVICE_NAME"); service)
      resource["service.name"] = to_valid_utf8(service.value);
    return resource;
  }

  Sampler read_sampler() const {
    const EnvironmentVariable variable("OTEL_TRACES_SAMPLER");
    if (!variable) return {};
    constexpr std::string_view prefix = "parentbased_";
    std::string name = variable.to_lowercase();
    Sampler sampler{.follows_parent = name.starts_with(prefix)};
    if (sampler.follows_parent) name.erase(0, prefix.size());
    if (name == "always_off") {
      sampler.ratio = 0;
    } else if (name == "traceidratio") {
      sampler.ratio = read_number(EnvironmentVariable("OTEL_TRACES_SAMPLER_ARG"), 0.0, 1.0).value_or(1);
    } else if (name != "always_on") {
      warn_invalid_value(variable, "always_on, always_off or traceidratio, with or without parentbased_ before it");
      return {};
    }
    return sampler;
  }

  /// The warning omits the entry, because a header may be a secret.
  http::Headers read_pairs(const EnvironmentVariable& variable) const {
    http::Headers entries;
    for (const std::string_view pair : split_by_comma(variable.value)) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string_view::npos || equals == 0) {
        on_warning_(variable.name + " has an entry that is not NAME=VALUE, which is ignored");
      } else {
        entries.emplace_back(decode_percent_escapes(trim(pair.substr(0, equals))),
                             decode_percent_escapes(trim(pair.substr(equals + 1))));
      }
    }
    return entries;
  }

  template <class Number>
  std::optional<Number> read_number(const EnvironmentVariable& variable, Number minimum, Number maximum) const {
    if (!variable) return std::nullopt;
    Number value{};
    const char* end = variable.value.data() + variable.value.size();
    const auto parsed = std::from_chars(variable.value.data(), end, value);
    if (parsed.ec == std::errc() && parsed.ptr == end && value >= minimum && value <= maximum) return value;
    warn_invalid_value(variable, std::format("a number from {} to {}", minimum, maximum));
    return std::nullopt;
  }

  std::size_t read_count(const EnvironmentVariable& variable, std::size_t default_value) const {
    return read_number<std::size_t>(variable, 1, INT32_MAX).value_or(default_value);
  }

  void warn_invalid_value(const EnvironmentVariable& variable, std::string_view expected) const {
    on_warning_(std::format("{} is {}, which is ignored: use {}", variable.name, quote(variable.value), expected));
  }

  const Tracing::WarningHandler& on_warning_;
};

}  // namespace

bool Sampler::operator()(const RunInfo& run) const {
  if (follows_parent && !run.parent_span_id.empty()) return run.sampled;
  // W3C Trace Context requires the last 56 bits to be random.
  return ratio >= 1 ||
         static_cast<double>(parse_hex(std::string_view(run.trace_id).substr(18))) < std::ldexp(ratio, 56);
}

OtelConfig read_otel_config(const Tracing::WarningHandler& on_warning) {
  return OtelConfigReader(on_warning).read_config();
}

}  // namespace stepwell::telemetry
