#include "types/assignability.hpp"

#include <format>
#include <set>

#include <stepwell/base/text.hpp>

#include "source/diagnostics.hpp"

namespace stepwell::workflows {
namespace {

using Presence = Field::Presence;

class AssignabilityChecker {
 public:
  std::optional<Mismatch> compare_types(Type actual, Type expected, const std::string& path, int depth) {
    if (quotient_ == nullptr && expected.get_kinds() == Kind::number && !expected->schema.is_null()) {
      quotient_ = actual.get_quotient();
    }
    if (actual.is_any() || expected.is_any()) return std::nullopt;
    if (actual.get_kinds() == Kind::none ? actual.is_nullable() && !expected.is_nullable()
                                         : !types_overlap(actual, expected)) {
      return make_type_mismatch(actual, expected, path);
    }
    if (actual.is_nullable() && !expected.is_nullable()) return make_null_mismatch(expected, path);
    const TypeNode* actual_node = &actual.get_node();
    if (actual_node == &expected.get_node() || depth > max_type_depth) return std::nullopt;
    const unsigned common = actual.get_kinds() & expected.get_kinds();
    if ((common != Kind::list && common != Kind::object) ||
        !visited_.emplace(actual_node, &expected.get_node()).second) {
      return std::nullopt;
    }
    if (common == Kind::list)
      return compare_types(actual.get_item_type(), expected.get_item_type(), path + "[]", depth + 1);
    return compare_fields(actual, expected, path.empty() ? "" : path + ".", depth + 1);
  }

  /// The first integer quotient that `compare_types` found assigned to a `number` of a schema.
  const Expression::Node* get_quotient() const { return quotient_; }

 private:
  static std::string format_path_suffix(const std::string& path) { return path.empty() ? "" : " at " + quote(path); }

  static Mismatch make_type_mismatch(Type actual, Type expected, const std::string& path) {
    return {std::format("expected {}{}, found {}", expected.describe(), format_path_suffix(path), actual.describe())};
  }

  static Mismatch make_null_mismatch(Type expected, const std::string& path) {
    return {std::format("expected {}{}, but it may be null", expected.describe(), format_path_suffix(path)),
            "give it a fallback with `??`, or guard it with `!= null`"};
  }

  std::optional<Mismatch> compare_fields(Type actual, Type expected, const std::string& prefix, int depth) {
    for (const auto& [name, field] : expected->fields) {
      if (field.presence != Presence::required) continue;
      const Field* found = actual->find_field(name);
      if (found == nullptr && actual->is_closed) return Mismatch{"the field " + quote(prefix + name) + " is missing"};
      if (found != nullptr && found->presence == Presence::optional)
        return make_null_mismatch(field.type, prefix + name);
    }
    for (const auto& [name, field] : actual->fields) {
      if (field.presence == Presence::varies) continue;
      if (expected->is_closed && expected->find_field(name) == nullptr && field.presence != Presence::optional) {
        return Mismatch{"the field " + quote(prefix + name) + " is not allowed here",
                        suggest_choice(name, list_keys(expected->fields))};
      }
      if (auto found = compare_types(field.type, expected.get_member_type(name), prefix + name, depth)) return found;
    }
    return std::nullopt;
  }

  std::set<std::pair<const TypeNode*, const TypeNode*>> visited_;
  const Expression::Node* quotient_ = nullptr;
};

}  // namespace

std::optional<Mismatch> find_mismatch(Type actual, Type expected) {
  return AssignabilityChecker().compare_types(actual, expected, "", 0);
}

const Expression::Node* find_quotient_given_as_number(Type actual, Type expected) {
  AssignabilityChecker checker;
  checker.compare_types(actual, expected, "", 0);
  return checker.get_quotient();
}

}  // namespace stepwell::workflows
