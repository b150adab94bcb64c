// A store that forwards every call to `inner`. Tests override methods to inject faults. Link to stepwell::storage.
#pragma once

#include <stepwell/storage/store.hpp>

namespace stepwell::test {

class ForwardingStore : public storage::Store {
 public:
  explicit ForwardingStore(std::shared_ptr<Store> inner) : inner_(std::move(inner)) {}

  Task<std::optional<storage::Claim>> create_run(const storage::RunIdentity& identity, const std::string& definition,
                                                 const std::vector<storage::EventRow>& rows,
                                                 const storage::RunScheduling& scheduling) override {
    return inner_->create_run(identity, definition, rows, scheduling);
  }
  Task<std::optional<storage::Claim>> claim_run(storage::RunKey run, Time now) override {
    return inner_->claim_run(run, now);
  }
  Task<storage::CommitResult> commit(const storage::Commit& commit) override { return inner_->commit(commit); }
  Task<> abandon_claim(storage::Claim claim, Time now, Duration delay) override {
    return inner_->abandon_claim(claim, now, delay);
  }
  bool has_valid_lease() const override { return inner_->has_valid_lease(); }
  std::int64_t get_owner_id() const override { return inner_->get_owner_id(); }
  Task<std::vector<std::int64_t>> filter_live_owners(const std::vector<std::int64_t>& owner_ids) override {
    return inner_->filter_live_owners(owner_ids);
  }
  Task<> check_writable() override { return inner_->check_writable(); }
  Task<std::vector<std::string>> list_due_queues(Time now) override { return inner_->list_due_queues(now); }
  Task<std::vector<storage::ClaimedRun>> claim_due_runs(const storage::ClaimRequest& request) override {
    return inner_->claim_due_runs(request);
  }
  Task<std::vector<storage::QueueStatistics>> read_queue_statistics(Time now) override {
    return inner_->read_queue_statistics(now);
  }
  Task<> write_tenant_limits(const std::string& tenant, const storage::TenantLimits& limits) override {
    return inner_->write_tenant_limits(tenant, limits);
  }
  void subscribe(std::function<void()> on_change) override { inner_->subscribe(std::move(on_change)); }
  Task<bool> send_message(storage::RunKey run, const storage::InboxMessage& message, Time now) override {
    return inner_->send_message(run, message, now);
  }
  Task<std::vector<storage::InboxMessage>> read_inbox(storage::RunKey run, std::size_t offset) override {
    return inner_->read_inbox(run, offset);
  }
  Task<storage::PolledChanges> poll_changes() override { return inner_->poll_changes(); }
  Task<std::optional<storage::RunRow>> find_run(const std::string& id) override { return inner_->find_run(id); }
  Task<std::vector<storage::RunRow>> list_runs(const storage::RunFilter& filter) override {
    return inner_->list_runs(filter);
  }
  Task<std::vector<storage::EventRow>> read_events(storage::RunKey run, std::int64_t first_seq,
                                                   std::size_t limit) override {
    return inner_->read_events(run, first_seq, limit);
  }
  Task<std::string> read_definition(const std::string& hash) override { return inner_->read_definition(hash); }
  Task<std::string> read_key(const std::string& name, Time now) override { return inner_->read_key(name, now); }
  Task<bool> write_key(const storage::KeyWrite& write) override { return inner_->write_key(write); }
  Task<std::string> find_first_waiter(const std::string& key) override { return inner_->find_first_waiter(key); }
  Task<std::int64_t> prune_runs(Time cutoff, Time now) override { return inner_->prune_runs(cutoff, now); }

 private:
  std::shared_ptr<Store> inner_;
};

}  // namespace stepwell::test
