#include "postgres/jobs.hpp"

#include <algorithm>

#include <stepwell/base/names.hpp>

#include "indexed_store.hpp"
#include "postgres/text.hpp"

namespace stepwell::storage::postgres {
namespace {

Json encode_field(Time time) { return time.time_since_epoch().count(); }
Json encode_field(const std::string& text) { return escape(text); }
template <class T>
Json encode_field(const std::optional<T>& value) {
  return value ? encode_field(*value) : Json();
}

Json encode_field(const EventRow& row, std::size_t index) {
  return Json::object({{"n", index},
                       {"at", encode_field(row.at)},
                       {"kind", encode_field(row.kind)},
                       {"path", encode_field(row.path)},
                       {"role", encode_field(row.role)},
                       {"data", encode_field(row.data)},
                       {"text", encode_field(row.text)}});
}

Json encode_field(const std::vector<KeyWrite>& keys) {
  Json::Items items;
  for (const KeyWrite& key : keys) {
    items.push_back(Json::object({{"name", encode_field(key.name)},
                                  {"value", encode_field(key.value)},
                                  {"expected", encode_field(key.expected)},
                                  {"expires", encode_field(key.expires)}}));
  }
  return Json::array(std::move(items));
}

/// Encodes all of `write` but its row, which is at `row_index` of the commit's rows.
Json encode_keyed_write(const AtomicWrite& write, std::size_t write_index, std::size_t row_index) {
  Json::Members members{{"entry", write_index}, {"keys", encode_field(write.keys)}};
  if (write.row) members.push_back({"n", row_index});
  if (const auto& join = write.join) {
    members.push_back({"join", Json::object({{"name", encode_field(join->key)}, {"path", encode_field(join->path)}})});
  }
  if (write.leave_path) members.push_back({"leave_path", encode_field(*write.leave_path)});
  return Json::object(std::move(members));
}

Json encode_release(const Release& release, std::size_t row_index) {
  Json::Members members{{"row", encode_field(release.row, row_index)}, {"status", enum_to_string(release.status)}};
  if (is_ready_on_release(release.status)) {
    members.push_back({"ready_at", encode_field(release.row.at)});
  } else if (release.wake_at) {
    members.push_back({"wake_at", encode_field(*release.wake_at)});
  }
  if (release.queue) members.push_back({"queue", encode_field(*release.queue)});
  if (is_finished(release.status)) members.push_back({"is_finished", true});
  return Json::object(std::move(members));
}

Time decode_time(const Json& value) { return Time(Duration(value.as_int())); }
std::string decode_text(const Json& value) { return unescape(value.string_or("")); }

}  // namespace

Json make_create_job(const RunIdentity& identity, const std::vector<EventRow>& rows, const RunScheduling& scheduling) {
  Json::Items items;
  for (const EventRow& row : rows) items.push_back(encode_field(row, items.size()));
  Json::Members job{{"id", encode_field(identity.id)},
                    {"workflow", encode_field(identity.workflow)},
                    {"tenant", encode_field(identity.tenant)},
                    {"definition", encode_field(identity.definition)},
                    {"fingerprint", encode_field(identity.fingerprint)},
                    {"queue", encode_field(scheduling.queue)},
                    {"priority", scheduling.priority.count()},
                    {"now", encode_field(rows.front().at)},
                    {"rows", Json::array(std::move(items))}};
  if (!scheduling.key_queue.empty()) job.push_back({"key_queue", encode_field(scheduling.key_queue)});
  return Json::object(std::move(job));
}

Json make_claim_job(RunKey run, Time now) {
  return Json::object({{"op", "claim"}, {"run", run}, {"now", encode_field(now)}});
}

Json make_claim_due_job(const ClaimRequest& request) {
  Json::Items queues;
  for (const std::string& queue : request.queues) queues.push_back(encode_field(queue));
  Json::Items excluded_lanes;
  for (const Lane& lane : request.excluded_lanes) {
    excluded_lanes.push_back(
        Json::object({{"tenant", encode_field(lane.tenant)}, {"queue", encode_field(lane.queue)}}));
  }
  return Json::object({{"op", "claim_due"},
                       {"queues", Json::array(std::move(queues))},
                       {"excluded_lanes", Json::array(std::move(excluded_lanes))},
                       {"last_tenant", encode_field(request.last_tenant)},
                       {"limit", clamp_to_int64(request.limit)},
                       {"timer_batch_size", timer_batch_size},
                       {"now", encode_field(request.now)}});
}

Json make_commit_job(const Commit& commit) {
  Json::Items rows;
  Json::Items keyed;
  for (std::size_t i = 0; i < commit.writes.size(); ++i) {
    const AtomicWrite& write = commit.writes[i];
    if (!write.keys.empty() || write.join || write.leave_path)
      keyed.push_back(encode_keyed_write(write, i, rows.size()));
    if (write.row) rows.push_back(encode_field(*write.row, rows.size()));
  }
  Json::Members job{{"op", "commit"},
                    {"run", commit.claim.run},
                    {"epoch", commit.claim.epoch},
                    {"seq", commit.next_seq},
                    {"read", commit.inbox_offset}};
  if (commit.release) job.push_back({"release", encode_release(*commit.release, rows.size())});
  if (commit.release || !keyed.empty()) job.push_back({"now", encode_field(get_commit_time(commit))});
  if (!keyed.empty()) job.push_back({"keyed", Json::array(std::move(keyed))});
  if (const auto& spending = commit.spending) {
    job.push_back(
        {"spending",
         Json::object({{"tenant", encode_field(spending->tenant)}, {"day", spending->day}, {"cost", spending->cost}})});
  }
  job.push_back({"rows", Json::array(std::move(rows))});
  return Json::object(std::move(job));
}

Json make_abandon_claim_job(Claim claim, Time now, Duration delay) {
  return Json::object({{"op", "abandon"},
                       {"run", claim.run},
                       {"epoch", claim.epoch},
                       {"now", encode_field(now)},
                       {"delay", delay.count()}});
}

Json make_send_message_job(RunKey run, const InboxMessage& message, Time now) {
  return Json::object({{"op", "post"},
                       {"run", run},
                       {"name", encode_field(message.name)},
                       {"body", encode_field(message.body)},
                       {"now", encode_field(now)}});
}

Json make_write_key_job(const KeyWrite& write) {
  return Json::object({{"op", "write_key"}, {"keys", encode_field(std::vector{write})}});
}

Json make_prune_job(RunKey after, Time cutoff) {
  return Json::object(
      {{"op", "prune"}, {"after", after}, {"cutoff", encode_field(cutoff)}, {"limit", prune_batch_size}});
}

Json make_retain_claims_job(Json::Items runs) {
  return Json::object({{"op", "keep"}, {"runs", Json::array(std::move(runs))}});
}

std::size_t estimate_bytes(const Json& job) {
  std::size_t bytes = 16 + job.string_or("").size();
  for (const Json& item : job.items()) bytes += estimate_bytes(item);
  for (const auto& [name, value] : job.members()) bytes += estimate_bytes(value);
  return bytes;
}

RunRow read_run(const Json& run) {
  RunRow row{.key = run["key"].as_int(),
             .identity = {decode_text(run["id"]), decode_text(run["workflow"]), decode_text(run["tenant"]),
                          decode_text(run["definition"]), decode_text(run["fingerprint"])},
             .status = parse_stored_status(run["status"].as_string()),
             .created = decode_time(run["created_at"]),
             .updated = decode_time(run["updated_at"]),
             .inbox_size = static_cast<std::size_t>(run["letters"].as_int())};
  if (const Json& last = run["last"]; !last.is_null()) {
    row.last_event = EventRow{decode_time(last["at"]),   decode_text(last["kind"]), decode_text(last["path"]),
                              decode_text(last["role"]), decode_text(last["text"]), decode_text(last["data"])};
  }
  return row;
}

Claim read_claim(const Json& run) { return {run["key"].as_int(), run["epoch"].as_int()}; }

std::optional<Claim> read_first_claim(const Json& result) {
  const auto claimed = result["claimed"].items();
  return claimed.empty() ? std::nullopt : std::optional(read_claim(claimed.front()));
}

CommitResult read_commit_result(const Json& result) {
  CommitResult committed{.fenced = result["fenced"].bool_or(false),
                         .messages = read_messages(result["letters"]),
                         .woken_waiters = read_waiters(result["woken"])};
  if (const Json& cost = result["remaining_cost"]; !cost.is_null()) committed.remaining_cost = cost.as_number();
  for (const Json& write : result["skipped"].items()) committed.skipped_indexes.push_back(write.as_int());
  return committed;
}

std::vector<InboxMessage> read_messages(const Json& list) {
  std::vector<InboxMessage> messages;
  for (const Json& message : list.items())
    messages.push_back({decode_text(message.items()[0]), decode_text(message.items()[1])});
  return messages;
}

std::vector<Waiter> read_waiters(const Json& list) {
  std::vector<Waiter> waiters;
  for (const Json& waiter : list.items()) waiters.push_back({waiter["run"].as_int(), decode_text(waiter["path"])});
  return waiters;
}

}  // namespace stepwell::storage::postgres
