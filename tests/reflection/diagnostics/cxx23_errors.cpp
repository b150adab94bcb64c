// Mistakes without reflection. test_diagnostics.py compares the compiler's errors with the comments.
#include <expected>

#include <stepwell/tools/tools.hpp>

using stepwell::Tools;

struct Colour {
  int red;
};

struct Car {
  std::vector<Colour> paint;
};
BOOST_DESCRIBE_STRUCT(Car, (), (paint))

struct Label {
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Label, (), (text))

struct Crm {
  int find(int id, bool is_active);
};

void make_mistakes(Tools& tools, Crm& crm) {
  // error: Stepwell has no JSON form for this type. Include <stepwell/reflection.hpp>, use BOOST_DESCRIBE_STRUCT or
  //   BOOST_DESCRIBE_ENUM, or specialize stepwell::reflect::Codec.
  // note: has_codec<Colour, stepwell::reflect::Member<&Car::paint> >
  tools.add({}, [](Car car) { return car; });

  // error: Stepwell has no JSON form for this type. Include <stepwell/reflection.hpp>, use BOOST_DESCRIBE_STRUCT or
  //   BOOST_DESCRIBE_ENUM, or specialize stepwell::reflect::Codec.
  // note: has_codec<int*, stepwell::detail::ParameterOf<2, void(bool, int*)> >
  tools.add({}, [](bool, int*) {}, {"flag", "pointer"});

  // error: Stepwell cannot read this type. Use one that owns its data and has a default constructor, or give its codec
  //   a read function.
  // note: Member<&Label::text>
  stepwell::from_json<Label>({});

  // error: A tool takes its arguments by value or by const reference.
  tools.add({}, [](int&) {});

  // error: A function with several arguments needs their names: tools.add(spec, function, {"a", "b"}).
  tools.add({}, &Crm::find, &crm);

  // error: Give one name for each parameter other than stepwell::Call&.
  tools.add({}, &Crm::find, &crm, {"id"});

  // error: Pass a pointer to the object: tools.add(spec, &Class::method, &object).
  tools.add({}, &Crm::find, crm, {"id", "is_active"});

  // error: Stepwell has no message for the error type of this std::expected. Declare
  //   `stepwell::Refusal to_tool_error(const E&)` beside that type.
  tools.add({}, [] { return std::expected<int, Colour>(); });

  // error: Include <stepwell/reflection.hpp> to register a function or an object by reflection.
  tools.add_methods(crm);
}
