// Mistakes with reflection. test_diagnostics.py compares the compiler's errors with the comments.
#include <chrono>
#include <mutex>

#include <stepwell/tools/reflected_tools.hpp>

using namespace stepwell;

class Connection {
  int socket_;
};

// error: Stepwell: parameter 'connections' of 'query' has no JSON form: 'Connection' has the non-public member
//   'socket_'. Use another type, or specialize stepwell::reflect::Codec
void query(int id, const std::vector<Connection>& connections);

// error: Stepwell: the result of 'allocate' has no JSON form: 'void*' is not supported. Use another type, or specialize
//   stepwell::reflect::Codec
void* allocate();

// error: Stepwell: member 'lock' of 'Account' has no JSON form: 'std::mutex' is not supported. Use another type, or
//   specialize stepwell::reflect::Codec
struct Account {
  std::unique_ptr<std::mutex> lock;
};
Account copy_account(const Account& account);

// error: Stepwell: member 'text' of 'Label' cannot be read: 'const char*' can only be written; use a type that owns its
//   data
struct Label {
  const char* text;
};

// error: Stepwell: parameter 'point' of 'move_to' cannot be read: 'Point' has no default constructor
struct Point {
  explicit Point(int x);
  int x;
};
void move_to(Point point);

// error: Stepwell cannot read into a const member. Remove the const.
// note: Member<&Constant::value>
struct Constant {
  const int value = 0;
};

// error: Stepwell: parameter 2 of 'unnamed' has no name, or its declarations disagree; name it, or give it
//   stepwell::rename
void unnamed(int id, bool);

// error: Stepwell: parameter 1 of 'redeclared' has no name, or its declarations disagree; name it, or give it
//   stepwell::rename
void redeclared(int first);
void redeclared(int second);

// error: Stepwell: parameter 'total' of 'sum' is a non-const reference; take it by value or by const reference, and
//   return any result
void sum(int& total);

// error: Stepwell: the annotation 'minimum' on parameter 'text' of 'bound_text' needs a number
void bound_text([[= minimum(1)]] std::string text);

// error: Stepwell: the annotation 'min_length' on parameter 'ids' of 'bound_list' needs a string; a list takes
//   min_items and max_items
void bound_list([[= min_length(1)]] std::optional<std::vector<int>> ids);

// error: Stepwell: the annotation 'description' on function 'described' belongs on a data member, a parameter or a type
[[= description("text")]] void described();

// error: Stepwell: the annotation 'skip' on parameter 'id' of 'skipped' belongs on a data member or an enumerator
void skipped([[= skip]] int id);

// error: Stepwell: the stepwell::Call of 'annotated_call' is not an argument, and takes no annotation
void annotated_call([[= skip]] Call& call);

// error: Stepwell: the default_value of parameter 'count' of 'narrowed' does not fit its type
void narrowed([[= default_value(1.5)]] int count);

// error: Stepwell: parameter 'first' of 'mixed_defaults' needs stepwell::default_value, as the next parameter has it
void mixed_defaults(int first = 1, [[= default_value(2)]] int second = 2);

// error: Stepwell: the annotation 'tool' on type 'Marked' belongs on a function
struct[[= tool()]] Marked {};

// error: Stepwell: member 'second' of 'Renamed' repeats the name 'first'; give one of them stepwell::rename
struct Renamed {
  int first;
  [[= stepwell::rename("first")]] int second;
};

// error: Stepwell: the annotation 'maximum' on enumerator 'red' of 'Colour' belongs on a data member or a parameter
enum class Colour { red[[= maximum(1)]] };

// error: Stepwell: type 'Both' has a Boost.Describe macro, which would hide its annotations; remove the macro
struct Both {
  [[= minimum(1)]] int count;
};
BOOST_DESCRIBE_STRUCT(Both, (), (count))

// error: Stepwell: 'Unmarked' has no function with [[=stepwell::tool(...)]]
struct Unmarked {
  void run();
};

// error: Stepwell: function 'find' repeats the name 'find'; give one of them stepwell::rename
struct Overloaded {
  [[= tool()]] void find(int id);
  [[= tool()]] void find(std::string name);
};

// error: Stepwell: function 'run' has annotations, but no stepwell::tool
struct Forgotten {
  [[= description("text")]] void run();
};

// error: Stepwell: the annotation 'tool' on member 'handler' of 'Callback' belongs on a function
struct Callback {
  [[= tool()]] std::function<void()> handler;
};

// error: Stepwell: function 'hidden' must be public to be a tool
class Private {
  [[= tool()]] void hidden();
};

// error: Stepwell: function 'clear' cannot be called on a const object
// error: Stepwell: function 'clear' needs an object of 'Cache': tools.add<^^Class::method>(object)
// error: Stepwell: a temporary would be destroyed before its tools are called; pass an lvalue or a smart pointer
struct Cache {
  [[= tool()]] void clear();
};

// error: Stepwell: 'lambda' is not a function or a namespace; pass a lambda to tools.add(spec, function, names)
constexpr auto lambda = [](int id) { return id; };

void make_mistakes(Tools& tools, Unmarked& unmarked, Overloaded& overloaded, Forgotten& forgotten, Callback& callback,
                   Private& hidden, const Cache& cache) {
  tools.add<^^query>().add<^^allocate>().add<^^copy_account>().add<^^move_to>().add<^^unnamed>().add<^^redeclared>();
  tools.add<^^sum>()
      .add<^^bound_text>()
      .add<^^bound_list>()
      .add<^^described>()
      .add<^^skipped>()
      .add<^^annotated_call>();
  tools.add<^^narrowed>().add<^^mixed_defaults>().add<^^Cache::clear>().add<^^lambda>();
  tools.type<Marked>("").type<Renamed>("").type<Colour>("").type<Both>("");
  tools.add_methods(unmarked).add_methods(overloaded).add_methods(forgotten).add_methods(callback).add_methods(hidden);
  tools.add_methods(cache).add_methods(Cache());
  from_json<Label>({});
  from_json<Constant>({});
}
