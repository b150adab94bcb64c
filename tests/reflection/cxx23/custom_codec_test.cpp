// Specializations of `Codec`. The first is the example in docs/cpp.md.
#include <nlohmann/json.hpp>

#include "reflection/tool_fixture.hpp"

template <>
struct stepwell::reflect::Codec<nlohmann::json> {
  static Json schema(SchemaWriter& /*writer*/) { return Json::object(); }
  static Json write(const nlohmann::json& value) { return Json::parse(value.dump()); }
  static nlohmann::json read(const Json& value) { return nlohmann::json::parse(value.dump()); }
};

namespace geometry {

/// It has no default constructor, and validates its value.
class Angle {
 public:
  explicit Angle(int degrees) : degrees_(degrees) {
    if (degrees >= 360) throw std::invalid_argument("an angle is less than 360");
  }
  int get_degrees() const { return degrees_; }

 private:
  int degrees_;
};

struct Document {
  std::map<std::string, nlohmann::json> sections;
};
BOOST_DESCRIBE_STRUCT(Document, (), (sections))

}  // namespace geometry

template <std::derived_from<geometry::Angle> T>
struct stepwell::reflect::Codec<T> {
  static Json schema(SchemaWriter& writer) { return Codec<int>::schema(writer); }
  static T read(const Json& value) { return T(Codec<int>::read(value)); }
};

using stepwell::test::ToolFixture;

TEST_CASE_METHOD(ToolFixture, "nlohmann::json is a parameter, a result and a member") {
  const auto insert = [](geometry::Document document, const nlohmann::json& section) {
    document.sections["new"] = section;
    return nlohmann::json(document.sections);
  };
  tools.add({.name = "insert"}, insert, {"document", "section"});
  CHECK(get_signature("insert").input["properties"]["section"] == stepwell::Json::object());
  CHECK(
      call_tool("insert", R"({"document": {"sections": {"old": [1, "é"]}}, "section": {"n": 18446744073709551615}})") ==
      R"({"old": [1, "é"], "new": {"n": 18446744073709551615}})"_json);
}

TEST_CASE_METHOD(ToolFixture, "an exception from a codec's read function is a refusal that names the argument") {
  tools.add({.name = "turn"}, [](geometry::Angle angle) { return angle.get_degrees(); }, {"angle"});
  CHECK(call_tool("turn", R"({"angle": 90})") == 90);
  CHECK_THAT(get_failure("turn", R"({"angle": 400})"), Has("refusal") && Has("angle: an angle is less than 360"));
}
