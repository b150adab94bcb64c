// C++ functions as tools.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <stepwell/base/reflect.hpp>
#include <stepwell/base/signature.hpp>
#include <stepwell/base/task.hpp>
#include <stepwell/tools/function_adapter.hpp>

namespace stepwell {

/// A tool throws it, or returns it in a `std::expected`, to decline a call before any effect. An agent receives the
/// message; a tool step fails with it.
class Refusal : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A tool throws or returns it to request a retry, if no effect has taken place.
class Transient : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// The metadata of one attempt at a tool call. It is immutable, so its functions are thread-safe.
class Call {
 public:
  struct Context {
    std::string run_id;
    std::string path;
    std::string idempotency_key;
    int attempt = 1;
    Json context;
    std::stop_token stop;
    std::string traceparent;
    std::function<void(double, std::string)> on_progress;
  };

  /// Public, so that a tool can be tested on its own.
  explicit Call(Context call_context) : context_(std::move(call_context)) {}

  const std::string& run_id() const { return context_.run_id; }
  const std::string& path() const { return context_.path; }
  /// The same for every attempt at this call, in any process. Pass it to the service that performs the effect.
  const std::string& idempotency_key() const { return context_.idempotency_key; }
  /// Counts from 1.
  int attempt() const { return context_.attempt; }
  /// A stop is requested when the attempt times out, or when a `none` tool's result is no longer needed.
  std::stop_token stop_token() const { return context_.stop; }
  /// The W3C header to send with this call's requests. Empty unless the run is part of a trace.
  const std::string& traceparent() const { return context_.traceparent; }

  /// Returns the run's context, as JSON or as a described struct. Throws `Error` if it does not convert to `T`.
  template <class T = Json>
  T context() const {
    return from_json<T>(context_.context);
  }

  /// Reports that `fraction` of the work, from 0 to 1, is complete. Progress is shown live, and is not stored.
  void report_progress(double fraction, std::string message = {}) const {
    if (context_.on_progress) context_.on_progress(fraction, std::move(message));
  }

 private:
  Context context_;
};

struct ToolSpec {
  std::string name;
  std::string description;
  Effect effect = Effect::once;
};

/// A registered function. Exactly one of `plain` and `coroutine` is set.
struct ToolFunction {
  Signature signature;
  std::function<Json(const Json& args, Call& call)> plain;
  std::function<Task<Json>(const Json& args, Call& call)> coroutine;
};

/// The name of a function's parameter, which is its key in the tool's arguments.
struct ToolParameter {
  /// `keywords` is an object of further JSON Schema keywords, such as `minimum` or `default`.
  ToolParameter(const char* name, std::string_view description = {}, const Json& keywords = {});

  std::string name;
  Json keywords;
};

namespace detail {

struct FunctionRegistrar;

/// Registers functions by C++26 reflection. <stepwell/reflection.hpp> specializes it.
template <class Subject>
struct Registrar {
  static_assert(false, "Include <stepwell/reflection.hpp> to register a function or an object by reflection.");
  static void add_entity(auto&&... /*arguments*/) {}
  static void add_methods(auto&&... /*arguments*/) {}
};

}  // namespace detail

/// The C++ tools and types that a program provides to its workflows. Registration is not thread-safe.
///
/// A tool's schemas come from its function's types. It may also take a `Call&`, at any position. A plain function runs
/// on a thread pool, possibly concurrently. One that returns `Task<Result>` runs on the engine's executor, and must not
/// block. An object that is passed by reference or by raw pointer must outlive the engine.
///
/// Each `add` function throws `invalid_tool` for an invalid or duplicate name, an invalid constraint, or a null object.
class Tools {
 public:
  /// Registers `function` as `spec.name`. It has at most one argument, which receives all of the tool's arguments.
  template <class Function>
  Tools& add(ToolSpec spec, Function function) {
    return add_callable<0>(std::move(spec), std::move(function), {});
  }
  /// Registers `function`, whose arguments are named by `parameters`, in order.
  template <class Function, std::size_t Count>
  Tools& add(ToolSpec spec, Function function, const ToolParameter (&parameters)[Count]) {
    return add_callable<Count>(std::move(spec), std::move(function), parameters);
  }
  /// As the two above, for a `method` of the `object` that a raw or smart pointer points to.
  template <class Function, class Class, class Pointer>
  Tools& add(ToolSpec spec, Function Class::* method, Pointer object) {
    return add_method<0>(std::move(spec), method, std::move(object), {});
  }
  template <class Function, class Class, class Pointer, std::size_t Count>
  Tools& add(ToolSpec spec, Function Class::* method, Pointer object, const ToolParameter (&parameters)[Count]) {
    return add_method<Count>(std::move(spec), method, std::move(object), parameters);
  }

  /// Needs <stepwell/reflection.hpp>. `add<^^function>()` registers a function under its own name and its parameters'
  /// names. `add<^^Class::method>(object)` does so for a member function, and `add<^^name_space>()` for each function
  /// of a namespace that has a `tool` annotation.
  /// `CallSite` makes each call a distinct function, as a namespace has different members in each translation unit.
  template <auto Entity, class CallSite = decltype([] {}), class... Object>
  Tools& add(Object&&... object) {
    detail::Registrar<std::integral_constant<decltype(Entity), Entity>>::add_entity(
        *this, std::type_identity<CallSite>(), std::forward<Object>(object)...);
    return *this;
  }
  /// Needs <stepwell/reflection.hpp>. Registers each member function of `object` that has a `tool` annotation, with
  /// `name_prefix` before its name. `object` is an lvalue, or a raw or smart pointer.
  template <class Object>
  Tools& add_methods(Object&& object, std::string_view name_prefix = {}) {
    detail::Registrar<std::type_identity<Object>>::add_methods(*this, std::forward<Object>(object), name_prefix);
    return *this;
  }

  /// Registers `tool`, whose schemas are known only at run time.
  Tools& add(ToolFunction tool);

  /// Registers `T`, or `schema`, as the type `name` for workflow files. Throws as `add` does.
  template <class T>
  Tools& type(std::string name) {
    return type(std::move(name), schema_of<T>());
  }
  Tools& type(std::string name, Json schema);

  const std::map<std::string, ToolFunction, std::less<>>& functions() const { return functions_; }
  const std::map<std::string, Json, std::less<>>& types() const { return types_; }

 private:
  friend struct detail::FunctionRegistrar;

  template <std::size_t NameCount, class Callable>
  Tools& add_callable(ToolSpec spec, Callable callable, std::span<const ToolParameter> parameters) {
    using Adapter = typename detail::CallableAdapter<Callable>::type;
    if constexpr (NameCount == 0 && Adapter::argument_count > 1) {
      static_assert(false,
                    "A function with several arguments needs their names: tools.add(spec, function, {\"a\", \"b\"}).");
    } else if constexpr (NameCount != 0 && NameCount != Adapter::argument_count) {
      static_assert(NameCount == Adapter::argument_count,
                    "Give one name for each parameter other than stepwell::Call&.");
    } else if constexpr (!Adapter::is_valid) {
      Adapter::template report_errors<typename Adapter::Signature>();
    } else {
      detail::ErasedFunction function = Adapter::describe_types(NameCount != 0);
      Adapter::bind_callable(function, std::move(callable));
      add_erased(std::move(spec), std::move(function), parameters);
    }
    return *this;
  }

  template <std::size_t NameCount, class Method, class Pointer>
  Tools& add_method(ToolSpec spec, Method method, Pointer object, std::span<const ToolParameter> parameters) {
    if constexpr (requires {
                    object == nullptr;
                    *object;
                  }) {
      if (object == nullptr) throw_null_object(spec.name);
      add_callable<NameCount>(std::move(spec), detail::BoundMethod<Method, Pointer>{method, std::move(object)},
                              parameters);
    } else {
      static_assert(false, "Pass a pointer to the object: tools.add(spec, &Class::method, &object).");
    }
    return *this;
  }

  /// `parameters` names those of `function` that are not a `Call&`. It is empty if they are named already, or unnamed.
  void add_erased(ToolSpec spec, detail::ErasedFunction function, std::span<const ToolParameter> parameters = {});
  [[noreturn]] static void throw_null_object(std::string_view tool_name);

  std::map<std::string, ToolFunction, std::less<>> functions_;
  std::map<std::string, Json, std::less<>> types_;
};

}  // namespace stepwell
