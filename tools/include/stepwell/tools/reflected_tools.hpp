// Registers functions as tools by C++26 reflection. Include <stepwell/reflection.hpp>.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <stepwell/base/reflect_native.hpp>
#include <stepwell/tools/tools.hpp>

namespace stepwell::reflect {

/// Returns the parameters of `function` without an explicit object parameter.
consteval std::vector<meta::info> list_parameters(meta::info function) {
  std::vector<meta::info> parameters = meta::parameters_of(function);
  if (!parameters.empty() && meta::is_explicit_object_parameter(parameters.front()))
    parameters.erase(parameters.begin());
  return parameters;
}

consteval bool is_call_parameter(meta::info parameter) {
  return meta::remove_cvref(meta::type_of(parameter)) == ^^Call;
}

consteval bool is_tool(meta::info entity) { return !meta::annotations_of_with_type(entity, ^^ToolAnnotation).empty(); }

consteval bool needs_object(meta::info function) {
  return meta::is_class_member(function) && !meta::is_static_member(function);
}

consteval bool has_default_value(meta::info parameter) {
  for (const meta::info annotation : list_annotations(parameter)) {
    if (std::string_view(get_annotation_base(annotation).name) == "default_value") return true;
  }
  return false;
}

/// Whether `parameter` is left to its default argument when it is absent. Reflection cannot read that argument's value.
consteval bool is_omissible(meta::info parameter) {
  return meta::has_default_argument(parameter) && !has_default_value(parameter);
}

consteval std::size_t count_required_parameters(meta::info function) {
  std::size_t count = 0;
  for (const meta::info parameter : list_parameters(function)) count += is_omissible(parameter) ? 0 : 1;
  return count;
}

consteval std::string format_position(std::size_t position) {
  return (position < 10 ? "" : format_position(position / 10)) + static_cast<char>('0' + position % 10);
}

consteval Diagnostic check_parameters(meta::info function) {
  std::vector<meta::info> named;
  std::size_t position = 0;
  for (const meta::info parameter : list_parameters(function)) {
    ++position;
    if (is_call_parameter(parameter)) {
      if (list_annotations(parameter).empty()) continue;
      return make_diagnostic("the stepwell::Call of " + quote_name(function) +
                             " is not an argument, and takes no annotation");
    }
    if (!has_json_name(parameter)) {
      return make_diagnostic("parameter " + format_position(position) + " of " + quote_name(function) +
                             " has no name, or its declarations disagree; name it, or give it stepwell::rename");
    }
    const meta::info type = meta::type_of(parameter);
    if (meta::is_lvalue_reference_type(type) && !meta::is_const_type(meta::remove_reference(type))) {
      return make_diagnostic(
          describe_entity(parameter) +
          " is a non-const reference; take it by value or by const reference, and return any result");
    }
    if (!named.empty() && is_omissible(named.back()) && !is_omissible(parameter)) {
      return make_diagnostic(describe_entity(named.back()) +
                             " needs stepwell::default_value, as the next parameter has it");
    }
    named.push_back(parameter);
  }
  return check_unique_names(named);
}

template <meta::info Function>
using AddressType = decltype(&[:Function:]);

/// `object_type` is the possibly const class that `function` is called on, or void.
consteval Diagnostic check_function(meta::info function, meta::info object_type) {
  if (!has_json_name(function))
    return make_diagnostic(describe_entity(function) + " needs a name; give it stepwell::rename");
  if (const Diagnostic error = check_annotations(function, on_function); !error.empty()) return error;
  if (meta::is_class_member(function) && !meta::is_public(function)) {
    return make_diagnostic(describe_entity(function) + " must be public to be a tool");
  }
  if (needs_object(function)) {
    if (meta::is_void_type(object_type) || !meta::is_base_of_type(meta::parent_of(function), object_type)) {
      return make_diagnostic(describe_entity(function) + " needs an object of " +
                             quote_name(meta::parent_of(function)) + ": tools.add<^^Class::method>(object)");
    }
    std::vector<meta::info> arguments{meta::add_lvalue_reference(object_type)};
    for (const meta::info parameter : list_parameters(function)) arguments.push_back(meta::type_of(parameter));
    if (!meta::is_invocable_type(meta::dealias(instantiate(^^AddressType, meta::reflect_constant(function))),
                                 arguments)) {
      return make_diagnostic(describe_entity(function) + " cannot be called on " +
                             (meta::is_const_type(object_type) ? "a const object" : "an lvalue"));
    }
  }
  return check_parameters(function);
}

/// The tools of a class or a namespace.
struct ToolList {
  std::span<const meta::info> functions;
  Diagnostic error;
};

/// Appends the tools of `scope` and of its public bases to `functions`. A tool of a derived class hides one of a base
/// that has the same name. Returns the first annotation that is misplaced among their members.
consteval Diagnostic collect_tools(meta::info scope, std::vector<meta::info>& functions) {
  for (const meta::info member : meta::members_of(scope, meta::access_context::unchecked())) {
    const bool is_function = meta::is_function(member);
    if (!is_function && !meta::is_nonstatic_data_member(member) && !meta::is_variable(member)) continue;
    if (!is_tool(member)) {
      if (!is_function || list_annotations(member).empty()) continue;
      return make_diagnostic(describe_entity(member) + " has annotations, but no stepwell::tool");
    }
    if (!is_function) return check_annotations(member, on_member);
    if (!has_json_name(member)) return check_function(member, ^^void);
    bool is_hidden = false;
    for (const meta::info other : functions) {
      const meta::info owner = meta::parent_of(other);
      is_hidden =
          is_hidden || other == member ||
          (owner != scope && meta::is_base_of_type(scope, owner) && get_json_name(other) == get_json_name(member));
    }
    if (!is_hidden) functions.push_back(member);
  }
  if (meta::is_namespace(scope)) return {};
  for (const meta::info base : list_bases(scope)) {
    const meta::info base_type = meta::dealias(meta::type_of(base));
    if (!meta::is_public(base) || is_standard_type(base_type)) continue;
    if (const Diagnostic error = collect_tools(base_type, functions); !error.empty()) return error;
  }
  return {};
}

consteval ToolList list_tools(meta::info scope) {
  std::vector<meta::info> functions;
  Diagnostic error;
  if (meta::is_namespace(scope) || meta::is_class_type(scope)) error = collect_tools(scope, functions);
  if (error.empty() && functions.empty()) {
    error = make_diagnostic(quote_name(scope) + " has no function with [[=stepwell::tool(...)]]");
  }
  if (error.empty()) error = check_unique_names(functions);
  if (!error.empty()) return {.error = error};
  return {std::define_static_array(functions), {}};
}

/// Identifies a function in diagnostics.
template <meta::info Function>
struct ReflectedFunction {};

template <std::size_t Position, meta::info Function, class T, Operation Missing>
void report_unsupported(detail::ParameterOf<Position, ReflectedFunction<Function>> /*usage*/,
                        Unsupported<T, Missing> /*reason*/) {
  static_assert(false, explain_unsupported(describe_entity(list_parameters(Function)[Position - 1]), ^^T, Missing));
}

template <meta::info Function, class T, Operation Missing>
void report_unsupported(detail::ResultOf<ReflectedFunction<Function>> /*usage*/, Unsupported<T, Missing> /*reason*/) {
  static_assert(false, explain_unsupported("the result of " + quote_name(Function), ^^T, Missing));
}

}  // namespace stepwell::reflect

namespace stepwell::detail {

template <std::meta::info Function, std::size_t Index>
using ParameterType = [:std::meta::type_of(reflect::list_parameters(Function)[Index]):];

/// Calls `Function` by name with its first parameters, so that the rest take their default arguments. The call and the
/// encoding of its result are one expression, because a default argument lives only that long.
template <std::meta::info Function, class Pointer, class Indices>
struct PartialCall;

template <std::meta::info Function, class Pointer, std::size_t... Indices>
struct PartialCall<Function, Pointer, std::index_sequence<Indices...>> {
  template <std::size_t Index>
  using Argument = Forwarded<ParameterType<Function, Index>>;
  template <std::size_t Index>
  using Storage = OwnerOf<ParameterType<Function, Index>>;

  static Json call_plain([[maybe_unused]] Pointer& object, const Invocation& invocation) {
    if constexpr (reflect::needs_object(Function)) {
      return encode_result(((*object).[:Function:](static_cast<Argument<Indices>>(
                                                      read_argument<Storage<Indices>>(invocation, Indices))...),
                                                  OrVoid()),
                           invocation);
    } else {
      return encode_result(
          ([:Function:](static_cast<Argument<Indices>>(read_argument<Storage<Indices>>(invocation, Indices))...),
                       OrVoid()),
          invocation);
    }
  }

  static Task<Json> call_coroutine([[maybe_unused]] Pointer& object, const Invocation& invocation) {
    if constexpr (reflect::needs_object(Function)) {
      co_return encode_result(
          (co_await (*object).[:Function:](static_cast<Argument<Indices>>(
                                              read_argument<Storage<Indices>>(invocation, Indices))...), OrVoid()),
          invocation);
    } else {
      co_return encode_result((co_await [:Function:](static_cast<Argument<Indices>>(
                                                        read_argument<Storage<Indices>>(invocation, Indices))...),
                                                    OrVoid()),
                              invocation);
    }
  }
};

/// Adapts a `Function` that has default arguments, by selecting the `PartialCall` for the arguments that are present.
template <std::meta::info Function, class Pointer, bool IsCoroutine>
struct DefaultArgumentAdapter {
  static void bind_object(ErasedFunction& function, Pointer object) {
    store_callable(function, std::move(object));
    if constexpr (IsCoroutine) {
      function.call_coroutine = [](void* stored, Invocation invocation) -> Task<Json> {
        invocation.validate_arguments();
        co_return co_await dispatch_call(*static_cast<Pointer*>(stored), invocation);
      };
    } else {
      function.call_plain = [](void* stored, const Invocation& invocation) -> Json {
        invocation.validate_arguments();
        return dispatch_call(*static_cast<Pointer*>(stored), invocation);
      };
    }
  }

 private:
  template <std::size_t Count = reflect::count_required_parameters(Function)>
  static std::conditional_t<IsCoroutine, Task<Json>, Json> dispatch_call(Pointer& object,
                                                                         const Invocation& invocation) {
    if constexpr (Count < reflect::list_parameters(Function).size()) {
      if (invocation.count_arguments() > Count) return dispatch_call<Count + 1>(object, invocation);
    }
    using Selected = PartialCall<Function, Pointer, std::make_index_sequence<Count>>;
    if constexpr (IsCoroutine) {
      return Selected::call_coroutine(object, invocation);
    } else {
      return Selected::call_plain(object, invocation);
    }
  }
};

struct FunctionRegistrar {
  /// Registers `Function`. `object` points to its object, or is `nullptr` if it has none.
  template <std::meta::info Function, class Pointer>
  static void add_function(Tools& tools, const Pointer& object, std::string_view name_prefix) {
    constexpr reflect::Diagnostic error = reflect::check_function(Function, get_object_type<Pointer>());
    static_assert(error.empty(), error);
    if constexpr (error.empty()) {
      add_checked<Function>(tools, object, name_prefix,
                            std::make_index_sequence<reflect::list_parameters(Function).size()>());
    }
  }

  /// Registers each tool of the class or namespace `Scope`. `CallSite` is as for `Tools::add`.
  template <std::meta::info Scope, class CallSite = void, class Pointer>
  static void add_scope(Tools& tools, const Pointer& object, std::string_view name_prefix) {
    static constexpr reflect::ToolList list = reflect::list_tools(Scope);
    static_assert(list.error.empty(), list.error);
    template for (constexpr std::meta::info function : list.functions) {
      add_function<function>(tools, object, name_prefix);
    }
  }

 private:
  template <class Pointer>
  static consteval std::meta::info get_object_type() {
    if constexpr (std::is_null_pointer_v<Pointer>) {
      return ^^void;
    } else {
      return std::meta::remove_reference(^^decltype(*std::declval<Pointer>()));
    }
  }

  template <std::meta::info Function, class Pointer, std::size_t... Indices>
  static void add_checked(Tools& tools, const Pointer& object, std::string_view name_prefix,
                          std::index_sequence<Indices...> /*indices*/) {
    using Adapter = AdapterFor<typename[:std::meta::return_type_of(Function):], ParameterType<Function, Indices>...>;
    if constexpr (!Adapter::is_valid) {
      Adapter::template report_errors<reflect::ReflectedFunction<Function>>();
    } else {
      constexpr const char* name = std::define_static_string(reflect::get_json_name(Function));
      constexpr reflect::ToolAnnotation annotation =
          reflect::find_annotation<reflect::ToolAnnotation>(Function).value_or(tool());
      ErasedFunction function = Adapter::describe_types(true);
      (describe_parameter<reflect::list_parameters(Function)[Indices]>(function.parameters[Indices]), ...);
      if constexpr (reflect::count_required_parameters(Function) != sizeof...(Indices)) {
        DefaultArgumentAdapter<Function, Pointer, Adapter::Traits::is_coroutine>::bind_object(function, object);
      } else if constexpr (reflect::needs_object(Function)) {
        Adapter::bind_callable(function, BoundMethod<reflect::AddressType<Function>, Pointer>{&[:Function:], object});
      } else {
        Adapter::bind_callable(function, &[:Function:]);
      }
      bool is_null = false;
      if constexpr (reflect::needs_object(Function)) is_null = object == nullptr;
      add_erased(tools, name_prefix, name, annotation.description, annotation.effect, std::move(function), is_null);
    }
  }

  template <std::meta::info Parameter>
  static void describe_parameter([[maybe_unused]] reflect::FieldMetadata& field) {
    if constexpr (!reflect::is_call_parameter(Parameter)) {
      constexpr const char* name = std::define_static_string(reflect::get_json_name(Parameter));
      constexpr bool is_omissible = reflect::is_omissible(Parameter);
      field.name = name;
      field.has_implicit_default = is_omissible;
      reflect::annotate_field<OwnerOf<typename[:std::meta::type_of(Parameter):]>, Parameter>(field);
    }
  }

  static void add_erased(Tools& tools, std::string_view name_prefix, std::string_view name, const char* description,
                         Effect effect, ErasedFunction function, bool has_null_object) {
    ToolSpec spec{std::string(name_prefix).append(name), description, effect};
    if (has_null_object) Tools::throw_null_object(spec.name);
    tools.add_erased(std::move(spec), std::move(function));
  }
};

template <class T>
concept SmartPointer = requires(const T& pointer) {
  typename T::element_type;
  pointer.get();
};

/// Returns a copyable pointer to `object`, which is an lvalue or a pointer. A smart pointer that is copyable or an
/// rvalue shares or passes ownership.
template <class Object>
auto to_object_pointer(Object&& object) {
  using Type = std::remove_cvref_t<Object>;
  if constexpr (std::is_pointer_v<Type> || (SmartPointer<Type> && std::is_copy_constructible_v<Type>)) {
    return object;
  } else if constexpr (SmartPointer<Type> && std::is_lvalue_reference_v<Object>) {
    return object.get();
  } else if constexpr (SmartPointer<Type>) {
    return std::shared_ptr<typename Type::element_type>(std::forward<Object>(object));
  } else {
    static_assert(
        std::is_lvalue_reference_v<Object>,
        "Stepwell: a temporary would be destroyed before its tools are called; pass an lvalue or a smart pointer");
    return std::addressof(object);
  }
}

template <std::meta::info Entity>
struct Registrar<std::integral_constant<std::meta::info, Entity>> {
  template <class CallSite, class... Object>
  static void add_entity(Tools& tools, std::type_identity<CallSite> /*call_site*/, Object&&... object) {
    if constexpr (std::meta::is_namespace(Entity) && sizeof...(Object) == 0) {
      FunctionRegistrar::add_scope<std::meta::dealias(Entity), CallSite>(tools, nullptr, {});
    } else if constexpr (!std::meta::is_function(Entity)) {
      static_assert(false, reflect::make_diagnostic(
                               reflect::quote_name(Entity) +
                               " is not a function or a namespace; pass a lambda to tools.add(spec, function, names)"));
    } else if constexpr (sizeof...(Object) == 0) {
      FunctionRegistrar::add_function<Entity>(tools, nullptr, {});
    } else if constexpr (sizeof...(Object) == 1 && std::meta::is_class_member(Entity)) {
      FunctionRegistrar::add_function<Entity>(tools, to_object_pointer(std::forward<Object>(object)...), {});
    } else {
      static_assert(false, "Stepwell: tools.add<^^function> takes no argument, except the object of a member function");
    }
  }
};

template <class Object>
struct Registrar<std::type_identity<Object>> {
  static void add_methods(Tools& tools, Object&& object, std::string_view name_prefix) {
    const auto pointer = to_object_pointer(std::forward<Object>(object));
    FunctionRegistrar::add_scope<std::meta::remove_cvref(^^decltype(*pointer))>(tools, pointer, name_prefix);
  }
};

}  // namespace stepwell::detail
