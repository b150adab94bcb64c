#include "traffic/permit_ledger.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "common/struct_codec.hpp"

namespace stepwell::engine {

/// Bounds the ledger's size, at the cost of up to this fraction of a rate.
constexpr int buckets_per_period = 64;

template <>
struct Fields<PermitLedger::Holder> {
  static void map(auto& fields, auto& holder) {
    fields.required("owner", holder.owner_id);
    fields("leased", holder.leased_count);
    fields("demand", holder.demand);
  }
};

template <>
struct Fields<PermitLedger::StartBucket> {
  static void map(auto& fields, auto& bucket) {
    fields.required("start", bucket.start);
    fields.required("end", bucket.end);
    fields.required("count", bucket.count);
  }
};

template <>
struct Fields<PermitLedger> {
  static void map(auto& fields, auto& ledger) {
    fields("holders", ledger.holders);
    fields("starts", ledger.starts);
  }
};

PermitLedger PermitLedger::parse(const std::string& text) {
  return decode_stored<PermitLedger>(parse_stored_json(text));
}

std::string PermitLedger::serialize() const {
  return holders.empty() && starts.empty() ? "" : encode_value(*this).dump();
}

PermitLedger::Grant PermitLedger::allocate_permits(const workflows::CallPolicy& policy, const Request& request,
                                                   Time now) {
  auto own = std::ranges::find(holders, request.owner_id, &Holder::owner_id);
  const auto is_starved = [](const Holder& holder) { return holder.demand > 0 && holder.leased_count == 0; };
  if (own == holders.end()) {
    own = holders.insert(own, {request.owner_id});
  } else if (request.yields_turn && own->leased_count > 0 && std::ranges::any_of(holders, is_starved)) {
    own = std::rotate(own, own + 1, holders.end());
  }
  own->demand = std::min(request.demand, policy.concurrency.value_or(1));

  Grant grant;
  if (policy.concurrency) {
    own->leased_count = 0;
    const std::int64_t free_count =
        *policy.concurrency -
        std::ranges::fold_left(holders | std::views::transform(&Holder::leased_count), std::int64_t{0}, std::plus());
    if (own->demand > 0)
      grant.allowance =
          std::max<std::int64_t>(std::min(compute_share(*policy.concurrency, own - holders.begin()), free_count), 0);
    grant.leased_count = own->leased_count = std::max(grant.allowance, request.retained_count);
  }
  if (policy.rate) allocate_starts(*policy.rate, request.start_count, now, grant);
  if (own->demand == 0 && own->leased_count == 0) holders.erase(own);
  return grant;
}

/// Max-min fairness. What no demand needs is divided too, so that a rise in demand seldom waits for the store.
std::int64_t PermitLedger::compute_share(std::int64_t concurrency, std::size_t holder_index) const {
  std::vector<std::int64_t> shares(holders.size());
  const auto is_unsatisfied = [](const auto& each) { return std::get<0>(each) < std::get<1>(each).demand; };
  std::int64_t remaining = concurrency;
  while (remaining > 0) {
    const std::int64_t unsatisfied_count = std::ranges::count_if(std::views::zip(shares, holders), is_unsatisfied);
    if (unsatisfied_count == 0) break;
    const std::int64_t step = std::max<std::int64_t>(remaining / unsatisfied_count, 1);
    for (std::size_t i = 0; i < holders.size(); ++i) {
      const std::int64_t added = std::min({step, holders[i].demand - shares[i], remaining});
      shares[i] += added;
      remaining -= added;
    }
  }
  return shares[holder_index] + remaining / std::ssize(holders);
}

void PermitLedger::allocate_starts(const workflows::Rate& rate, std::int64_t start_count, Time now, Grant& grant) {
  // A start lies in the future after the wall clock has stepped back.
  for (StartBucket& bucket : starts) bucket = {std::min(bucket.start, now), std::min(bucket.end, now), bucket.count};
  std::erase_if(starts, [&](const StartBucket& bucket) { return bucket.end + rate.per <= now; });
  const std::int64_t free_count =
      rate.count -
      std::ranges::fold_left(starts | std::views::transform(&StartBucket::count), std::int64_t{0}, std::plus());
  grant.start_count = std::min(start_count, free_count);
  grant.free_start_count = free_count - grant.start_count;
  grant.start_share = (rate.count - 1) / std::ssize(holders) + 1;
  if (grant.start_count > 0) {
    if (starts.empty() || now - starts.back().start > rate.per / buckets_per_period) starts.push_back({now});
    starts.back().end = now;
    starts.back().count += grant.start_count;
  }
  if (!starts.empty()) grant.next_start_delay = starts.front().end + rate.per - now;
}

}  // namespace stepwell::engine
