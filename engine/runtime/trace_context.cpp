#include "runtime/trace_context.hpp"

#include <format>

#include <stepwell/base/digest.hpp>

namespace stepwell {
namespace {

// 00-TRACE-SPAN-FLAGS
std::string_view get_trace_id(std::string_view traceparent) { return traceparent.substr(3, 32); }
std::string_view get_parent_id(std::string_view traceparent) { return traceparent.substr(36, 16); }
std::string_view get_trace_flags(std::string_view traceparent) { return traceparent.substr(53, 2); }

}  // namespace

std::string RunInfo::get_span_id(std::string_view path) const {
  // Only one process ever has this seed, so any hash will do.
  const std::hash<std::string_view> hash;
  return std::format("{:016x}", hash(span_seed) + hash(path));
}

std::string RunInfo::format_traceparent(std::string_view path) const {
  return std::format("00-{}-{}-{}", trace_id, get_span_id(path), sampled ? "01" : "00");
}

bool engine::is_traceparent(std::string_view text) {
  const auto is_hex = [](std::string_view part) {
    return part.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const auto is_id = [&](std::string_view part) {
    return is_hex(part) && part.find_first_not_of('0') != std::string_view::npos;
  };
  if (text.size() < 55 || text[2] != '-' || text[35] != '-' || text[52] != '-') return false;
  // A later version may add fields.
  const bool has_valid_end = text.size() == 55 || (!text.starts_with("00") && text[55] == '-');
  return has_valid_end && is_hex(text.substr(0, 2)) && !text.starts_with("ff") && is_id(get_trace_id(text)) &&
         is_id(get_parent_id(text)) && is_hex(get_trace_flags(text));
}

RunInfo engine::make_run_info(const storage::RunIdentity& identity, const RunProjection& projection,
                              storage::Claim claim, const EngineOptions& options) {
  // Idempotency keys come from the uid, so only its digests are shown.
  const std::string& uid = projection.creation.uid;
  RunInfo info{.id = identity.id,
               .workflow = identity.workflow,
               .tenant = identity.tenant,
               .span_seed = compute_digest({"span", uid, std::to_string(claim.epoch)}),
               .projection = &projection};
  if (const std::string_view parent = projection.creation.traceparent; is_traceparent(parent)) {
    info.trace_id = get_trace_id(parent);
    info.parent_span_id = get_parent_id(parent);
    info.sampled = std::stoi(std::string(get_trace_flags(parent)), nullptr, 16) % 2 == 1;
  } else {
    info.trace_id = compute_digest({"trace", uid});
  }
  if (options.sample) info.sampled = options.sample(info);
  return info;
}

}  // namespace stepwell
