// The JSON in which writes go to `write_batch`, and in which runs and results come back.
#pragma once

#include <stepwell/base/json.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::storage::postgres {

Json make_create_job(const RunIdentity& identity, const std::vector<EventRow>& rows, const RunScheduling& scheduling);
Json make_claim_job(RunKey run, Time now);
Json make_claim_due_job(const ClaimRequest& request);
Json make_commit_job(const Commit& commit);
Json make_abandon_claim_job(Claim claim, Time now, Duration delay);
Json make_send_message_job(RunKey run, const InboxMessage& message, Time now);
Json make_write_key_job(const KeyWrite& write);
Json make_prune_job(RunKey after, Time cutoff);
/// Releases all of the owner's claims except those on `runs`.
Json make_retain_claims_job(Json::Items runs);

/// Estimates the serialized size of `job`.
std::size_t estimate_bytes(const Json& job);

/// From a row of `runs` or `run_rows`.
RunRow read_run(const Json& run);
Claim read_claim(const Json& run);
std::optional<Claim> read_first_claim(const Json& result);
CommitResult read_commit_result(const Json& result);
std::vector<InboxMessage> read_messages(const Json& list);
std::vector<Waiter> read_waiters(const Json& list);

}  // namespace stepwell::storage::postgres
