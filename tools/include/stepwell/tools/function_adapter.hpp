// Adapts a C++ function to JSON arguments and a JSON result, for every form of `Tools::add`. Not for direct use.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <boost/callable_traits/args.hpp>
#include <boost/callable_traits/return_type.hpp>

#include <stepwell/base/reflect.hpp>
#include <stepwell/base/task.hpp>

namespace stepwell {

class Call;
class Refusal;
class Transient;

namespace detail {

class RegisteredFunction;

/// The arguments of one call. An `index` counts every parameter of the function, including a `Call&`.
class Invocation {
 public:
  Invocation(const RegisteredFunction& function, Json args, Call& call)
      : function_(function), args_(std::move(args)), call_(call) {}

  /// Throws `Refusal` unless the arguments match the parameters' types and constraints.
  void validate_arguments() const;
  /// Returns how many parameters are passed. The rest take their default arguments.
  std::size_t count_arguments() const;
  const Json& get_argument(std::size_t index) const;
  Call& get_call() const { return call_; }

  /// Call in a catch handler. Rethrows the error of reading the argument `index` as a `Refusal`.
  [[noreturn]] void refuse_argument(std::size_t index) const;
  /// Throws for a `std::unexpected` that does not say whether the effect happened: `Refusal` if the tool has no effect,
  /// and otherwise an exception that makes the outcome unknown.
  [[noreturn]] void throw_returned_error(std::string_view message) const;

 private:
  const RegisteredFunction& function_;
  Json args_;
  Call& call_;
};

/// A callable with its type erased. Exactly one of `call_plain` and `call_coroutine` is set.
struct ErasedFunction {
  std::unique_ptr<void, void (*)(void*)> callable{nullptr, nullptr};
  Json (*call_plain)(void* callable, const Invocation& invocation) = nullptr;
  Task<Json> (*call_coroutine)(void* callable, Invocation invocation) = nullptr;
  /// One for each parameter. A `Call&` has no `schema`. A parameter with no `name` receives the whole arguments.
  std::vector<reflect::FieldMetadata> parameters;
  reflect::SchemaFunction result_schema = nullptr;
};

template <class Callable>
void store_callable(ErasedFunction& function, Callable callable) {
  function.callable = {static_cast<void*>(new Callable(std::move(callable))),
                       [](void* stored) { delete static_cast<Callable*>(stored); }};
}

/// The type that holds the data of a parameter of type `T` during a call.
template <class T>
struct Owner : std::type_identity<T> {};
template <>
struct Owner<std::string_view> : std::type_identity<std::string> {};
template <>
struct Owner<std::optional<std::string_view>> : std::type_identity<std::optional<std::string>> {};
template <class T>
struct Owner<std::span<const T>> : std::type_identity<std::vector<T>> {};
template <class Parameter>
using OwnerOf = typename Owner<std::remove_cvref_t<Parameter>>::type;

template <class Parameter>
constexpr bool is_call = std::is_same_v<std::remove_cvref_t<Parameter>, Call>;

template <class Parameter>
constexpr bool is_output_parameter = !is_call<Parameter> && std::is_lvalue_reference_v<Parameter> &&
                                     !std::is_const_v<std::remove_reference_t<Parameter>>;

template <class Parameter>
concept ValidParameter = is_call<Parameter> || (!is_output_parameter<Parameter> &&
                                                reflect::is_supported<OwnerOf<Parameter>, reflect::Operation::read>);

/// Cast the result to the parameter's type in the expression that calls the function and awaits it, so that the value
/// and any view of it outlive the call.
template <class T>
std::conditional_t<is_call<T>, Call&, T> read_argument(const Invocation& invocation,
                                                       [[maybe_unused]] std::size_t index) {
  if constexpr (is_call<T>) {
    return invocation.get_call();
  } else {
    try {
      return reflect::Codec<T>::read(invocation.get_argument(index));
    } catch (...) {
      invocation.refuse_argument(index);
    }
  }
}

/// The type that an argument is cast to. A `Call` that is taken by value is copied.
template <class Parameter>
using Forwarded = std::conditional_t<is_call<Parameter>, Call&, Parameter&&>;

template <class T>
concept Expected = requires { typename T::unexpected_type; };

template <class T>
struct ReturnTraits {
  using Value = T;
  static constexpr bool is_coroutine = false;
};
template <>
struct ReturnTraits<void> : ReturnTraits<std::monostate> {};
template <Expected T>
struct ReturnTraits<T> : ReturnTraits<std::decay_t<typename T::value_type>> {};
template <class T>
struct ReturnTraits<Task<T>> : ReturnTraits<std::decay_t<T>> {
  static constexpr bool is_coroutine = true;
};

/// `(expression, OrVoid())` is `expression`, or an `OrVoid` if that is void. So one expression can call any function
/// and encode its result, while the arguments that the result may refer to are alive.
struct OrVoid {
  template <class T>
  friend T&& operator,(T&& value, OrVoid /*fallback*/) {
    return std::forward<T>(value);
  }
};

template <class E>
[[noreturn]] void throw_error(const E& error, const Invocation& invocation) {
  if constexpr (requires { to_tool_error(error); }) {
    throw_error(to_tool_error(error), invocation);
  } else if constexpr (std::is_base_of_v<Refusal, E> || std::is_base_of_v<Transient, E>) {
    throw error;
  } else if constexpr (requires { std::variant_size<E>::value; }) {
    std::visit([&](const auto& alternative) { throw_error(alternative, invocation); }, error);
    std::unreachable();
  } else if constexpr (std::is_convertible_v<const E&, std::string_view>) {
    invocation.throw_returned_error(error);
  } else if constexpr (requires { std::string_view(error.what()); }) {
    invocation.throw_returned_error(error.what());
  } else if constexpr (requires { std::string_view(error.message()); }) {
    invocation.throw_returned_error(error.message());
  } else if constexpr (requires { make_error_code(error).message(); }) {
    invocation.throw_returned_error(make_error_code(error).message());
  } else if constexpr (reflect::is_supported<E, reflect::Operation::write>) {
    invocation.throw_returned_error(reflect::Codec<E>::write(error).text());
  } else {
    static_assert(false,
                  "Stepwell has no message for the error type of this std::expected. Declare "
                  "`stepwell::Refusal to_tool_error(const E&)` beside that type.");
    std::unreachable();
  }
}

template <class T>
Json encode_result([[maybe_unused]] const T& result, [[maybe_unused]] const Invocation& invocation) {
  if constexpr (std::is_same_v<T, OrVoid>) {
    return nullptr;
  } else if constexpr (Expected<T>) {
    if (!result.has_value()) throw_error(result.error(), invocation);
    return encode_result((*result, OrVoid()), invocation);
  } else {
    return reflect::Codec<std::decay_t<const T>>::write(result);
  }
}

/// The usages of a type in the signature of `Function`, for diagnostics. `Position` counts from 1.
template <std::size_t Position, class Function>
struct ParameterOf {};
template <class Function>
struct ResultOf {};

template <class Return, class Indices, class... Parameters>
struct Adapter;

template <class Return, std::size_t... Indices, class... Parameters>
struct Adapter<Return, std::index_sequence<Indices...>, Parameters...> {
  using Traits = ReturnTraits<std::decay_t<Return>>;
  using Value = typename Traits::Value;
  using Signature = Return(Parameters...);

  static constexpr std::size_t argument_count = (0 + ... + (is_call<Parameters> ? 0 : 1));
  static constexpr bool is_valid =
      (ValidParameter<Parameters> && ...) && reflect::is_supported<Value, reflect::Operation::write>;

  /// Fails compilation once for each unsupported parameter or result. `Function` identifies the function.
  template <class Function>
  static void report_errors() {
    (report_parameter<Parameters, ParameterOf<Indices + 1, Function>>(), ...);
    if constexpr (!reflect::is_supported<Value, reflect::Operation::write>) {
      report_unsupported(ResultOf<Function>(), reflect::FindUnsupported<Value, reflect::Operation::write>());
    }
  }

  /// Returns the types of the parameters and of the result. The caller adds the names and the callable.
  static ErasedFunction describe_types([[maybe_unused]] bool has_names) {
    ErasedFunction function;
    (function.parameters.push_back(describe_parameter<Parameters>(has_names)), ...);
    function.result_schema = reflect::Codec<Value>::schema;
    return function;
  }

  template <class Callable>
  static void bind_callable(ErasedFunction& function, Callable callable) {
    store_callable(function, std::move(callable));
    if constexpr (Traits::is_coroutine) {
      function.call_coroutine = call_coroutine<Callable>;
    } else {
      function.call_plain = call_plain<Callable>;
    }
  }

 private:
  template <class Parameter, class Usage>
  static void report_parameter() {
    if constexpr (is_output_parameter<Parameter>) {
      static_assert(reflect::has_codec<Parameter, Usage>, "A tool takes its arguments by value or by const reference.");
    } else if constexpr (!ValidParameter<Parameter>) {
      report_unsupported(Usage(), reflect::FindUnsupported<OwnerOf<Parameter>, reflect::Operation::read>());
    }
  }

  template <class Parameter>
  static reflect::FieldMetadata describe_parameter([[maybe_unused]] bool has_name) {
    if constexpr (is_call<Parameter>) {
      return {};
    } else {
      if (has_name) return reflect::make_field_metadata<OwnerOf<Parameter>>();
      return {.schema = reflect::Codec<OwnerOf<Parameter>>::schema};
    }
  }

  template <class Callable>
  static Json call_plain(void* callable, const Invocation& invocation) {
    invocation.validate_arguments();
    return encode_result(((*static_cast<Callable*>(callable))(static_cast<Forwarded<Parameters>>(
                              read_argument<OwnerOf<Parameters>>(invocation, Indices))...),
                          OrVoid()),
                         invocation);
  }

  template <class Callable>
  static Task<Json> call_coroutine(void* callable, Invocation invocation) {
    invocation.validate_arguments();
    co_return encode_result((co_await (*static_cast<Callable*>(callable))(static_cast<Forwarded<Parameters>>(
                                 read_argument<OwnerOf<Parameters>>(invocation, Indices))...),
                             OrVoid()),
                            invocation);
  }
};

template <class Return, class... Parameters>
using AdapterFor = Adapter<Return, std::index_sequence_for<Parameters...>, Parameters...>;

/// A member function and a raw or smart pointer to its object.
template <class Method, class Pointer>
struct BoundMethod {
  template <class... Arguments>
  decltype(auto) operator()(Arguments&&... arguments) const {
    return std::invoke(method, *object, std::forward<Arguments>(arguments)...);
  }

  Method method;
  Pointer object;
};

template <class Return, class ParameterList>
struct SelectAdapter;
template <class Return, class... Parameters>
struct SelectAdapter<Return, reflect::TypeList<Parameters...>> : std::type_identity<AdapterFor<Return, Parameters...>> {
};

/// Its `type` is the adapter of `Callable`, which has one signature.
template <class Callable>
struct CallableAdapter : SelectAdapter<boost::callable_traits::return_type_t<Callable>,
                                       boost::callable_traits::args_t<Callable, reflect::TypeList>> {};
template <class Function, class Class, class Pointer>
struct CallableAdapter<BoundMethod<Function Class::*, Pointer>> : CallableAdapter<Function> {};

}  // namespace detail
}  // namespace stepwell
