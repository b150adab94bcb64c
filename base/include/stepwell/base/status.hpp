#pragma once

#include <cstdint>

#include <boost/describe/enum.hpp>

namespace stepwell {

/// The status of a run. The identifiers are stored.
enum class Status : std::uint8_t { queued, running, interrupted, waiting, succeeded, failed, cancelled };
BOOST_DESCRIBE_ENUM(Status, queued, running, interrupted, waiting, succeeded, failed, cancelled)

inline bool is_finished(Status status) { return status >= Status::succeeded; }

}  // namespace stepwell
