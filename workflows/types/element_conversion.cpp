#include "types/element_conversion.hpp"

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {

Json to_json(const Element& element, Type expected, DiagnosticCollector& diagnostics) {
  if (element.is_list()) {
    Json::Items items;
    for (const Element* item : element.items) items.push_back(to_json(*item, expected.get_item_type(), diagnostics));
    return Json::array(std::move(items));
  }
  if (element.is_map()) {
    Json::Members members;
    for (const Entry& entry : element.entries) {
      members.push_back(
          {entry.get_name(), to_json(*entry.value, expected.get_member_type(entry.get_name()), diagnostics)});
    }
    return Json::object(std::move(members));
  }
  const std::optional<Json> value = element.parse_scalar();
  const bool is_assignable =
      value ? value->is_null() || expected.may_be(get_kind(*value)) : expected.may_be(Kind::number);
  if (!is_assignable && element.form == Element::Form::plain && expected.may_be(Kind::string)) return element.text;
  if (!value) {
    diagnostics.report_error(element.range, "the number " + quote(element.text) + " is out of range",
                             "quote it if it is text");
    diagnostics.suppress_at(element.range);
  }
  return value.value_or(Json());
}

}  // namespace stepwell::workflows
