#include "postgres/writer.hpp"

#include <algorithm>
#include <tuple>

#include "postgres/jobs.hpp"
#include "postgres/text.hpp"

namespace stepwell::storage::postgres {

struct Writer::Job : BatchWorker::Job {
  Json request;
  const std::string* definition = nullptr;
  Json result;
};

Writer::Writer(Executor executor, const ConnectionConfig& config, std::int64_t owner)
    : owner_(owner),
      lease_(config.lease),
      redacted_url_(config.redacted_url),
      connection_(config),
      worker_(
          std::move(executor),
          [this](BatchWorker::Batch batch, const std::stop_token& stop) { process_batch(batch, stop); },
          [this](const std::stop_token& stop) { return release_orphaned_claims(stop); }) {}

Writer::~Writer() {
  worker_.stop();
  if (batch_number_ == 0) return;
  std::stop_source no_retry;
  no_retry.request_stop();
  // The first attempt may only detect a connection that broke while idle.
  for (int attempt_count = connection_.get_connection() ? 2 : 1; attempt_count > 0; --attempt_count) {
    try {
      connection_.run({"SELECT leave($1, $2)", {std::to_string(owner_), connection_.was_disconnected() ? "t" : "f"}},
                      no_retry.get_token());
      return;
    } catch (const Error&) {
      // Ignored: the lease will expire.
    }
  }
}

Task<Json> Writer::write(Json request, const std::string* definition) {
  Job job;
  job.bytes = estimate_bytes(request);
  job.request = std::move(request);
  job.definition = definition;
  co_await worker_.run_job(job);
  co_return std::move(job.result);
}

Writer::Claims Writer::get_claims() const {
  const std::lock_guard lock(claims_mutex_);
  return claims_;
}

void Writer::remove_claim(Claim claim) {
  const std::lock_guard lock(claims_mutex_);
  if (const auto found = claims_.find(claim.run); found != claims_.end() && found->second == claim.epoch) {
    claims_.erase(found);
  }
}

void Writer::require_no_lost_commits() const {
  if (!has_lost_commits_) return;
  throw PermanentStoreError(
      redacted_url_ +
      " has lost commits that it acknowledged, as after a restore or a failover. This process "
      "writes no more to it. Before starting it again, check for effects that the store has forgotten");
}

void Writer::process_batch(BatchWorker::Batch batch, const std::stop_token& stop) {
  std::vector<Job*> jobs;
  for (BatchWorker::Job* entry : batch) {
    auto* job = static_cast<Job*>(entry);
    if (job->request.find("key_queue") != nullptr) job->request = job->request.with("call_index", jobs.size());
    jobs.push_back(job);
  }
  // The lock order of `write_batch`: creations go first, in the order of their ids, and claims of due runs go last.
  std::ranges::stable_sort(jobs, {}, [](const Job* job) {
    return std::tuple(job->definition == nullptr, job->request["op"].string_or("") == "claim_due",
                      job->request["id"].string_or(""));
  });

  Json definitions = Json::object();
  Json::Items creations;
  Json::Items others;
  for (const Job* job : jobs) {
    (job->definition == nullptr ? others : creations).push_back(job->request);
    if (job->definition == nullptr) continue;
    const std::string_view hash = job->request["definition"].as_string();
    if (definitions.find(hash) == nullptr) definitions = definitions.with(hash, escape(*job->definition));
  }

  const Json results = send_batch(definitions, Json::array(std::move(creations)), Json::array(std::move(others)), stop);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i]->result = results[i];
    update_claims(*jobs[i]);
  }
}

Json Writer::send_batch(Json definitions, Json creations, Json jobs, const std::stop_token& stop) try {
  const Statement statement{
      "SELECT write_batch($1, $2, $3, $4, $5, $6, $7)",
      {std::to_string(owner_), std::to_string(lease_.count()), std::to_string(++batch_number_),
       std::to_string(acknowledged_batch_number_), definitions.dump(), creations.dump(), jobs.dump()}};
  Json results = connection_.run(statement, stop).json();
  if (results.is_null()) {
    has_lost_commits_ = true;
    require_no_lost_commits();
  }
  acknowledged_batch_number_ = batch_number_;
  return results;
} catch (const PermanentStoreError&) {
  throw;
} catch (const std::exception&) {
  may_have_orphaned_claims_ = true;
  ++failure_count_;
  throw;
}

void Writer::update_claims(const Job& job) {
  if (job.result["ended"].bool_or(false)) remove_claim({job.request["run"].as_int(), job.request["epoch"].as_int()});
  const std::lock_guard lock(claims_mutex_);
  for (const Json& run : job.result["claimed"].items()) claims_[run["key"].as_int()] = run["epoch"].as_int();
}

bool Writer::release_orphaned_claims(const std::stop_token& stop) try {
  if (!may_have_orphaned_claims_ || stop.stop_requested()) return true;
  Json::Items runs;
  for (const auto& [run, epoch] : get_claims()) runs.emplace_back(run);
  send_batch(Json::object(), Json::array(), Json::array({make_retain_claims_job(std::move(runs))}), stop);
  may_have_orphaned_claims_ = false;
  return true;
} catch (const PermanentStoreError&) {
  return true;  // the server has released all claims
} catch (const Error&) {
  return false;
}

}  // namespace stepwell::storage::postgres
