#pragma once

#include <charconv>
#include <cstdint>
#include <string>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/json.hpp>

namespace stepwell::app {

/// Derives each batch row's id from its content and the number of equal rows before it. Equal rows are therefore
/// separate runs, and sorting or appending to the file preserves the existing ids.
class RowIdGenerator {
 public:
  static constexpr std::size_t id_length = 16;

  /// Call it once for each row. It keeps eight bytes for each distinct row.
  std::string assign_id(const Json& row) {
    const std::string content = row.canonical();
    std::string first_id = compute_digest({content}).substr(0, id_length);
    std::uint64_t hash = 0;
    std::from_chars(first_id.data(), first_id.data() + first_id.size(), hash, 16);
    if (seen_hashes_.insert(hash).second) return first_id;
    return compute_digest({content, std::to_string(++repeat_counts_[hash])}).substr(0, id_length);
  }

 private:
  boost::unordered_flat_set<std::uint64_t> seen_hashes_;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> repeat_counts_;
};

}  // namespace stepwell::app
