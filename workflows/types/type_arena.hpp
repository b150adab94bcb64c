#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include <stepwell/base/schema.hpp>

#include "types/type.hpp"

namespace stepwell::workflows {

/// Creates and owns the types and schemas of one compilation.
class TypeArena {
 public:
  /// Compiles each distinct document once. Throws `SchemaError`.
  const Schema& compile(const Json& document);

  Type from_schema(const Schema& schema);
  Type add_node(TypeNode type_node) { return Type(nodes_.emplace_back(std::move(type_node))); }
  Type make_list_type(Type item) { return add_node({.kinds = Kind::list, .item = item}); }
  /// The union of `a` and `b`.
  Type join(Type a, Type b);

  /// The schema that `type` was read from, if it is self-contained; else null.
  const Schema* get_validator(Type type);
  /// A schema that accepts every value of `type`. Deeply nested parts are unconstrained.
  Json to_schema(Type type);

 private:
  class SchemaTypeReader;

  Type join(Type a, Type b, int& budget);
  Type join_nodes(Type a, Type b, int& budget);
  void join_fields(TypeNode& joined, Type a, Type b, int& budget);
  Json to_schema(Type type, int depth, int& budget);

  std::deque<TypeNode> nodes_;
  std::size_t schema_node_count_ = 0;
  std::unordered_map<std::string, Schema> compiled_schemas_;
  std::unordered_map<const Json*, std::pair<Schema, Type>> types_by_document_;
  std::unordered_map<const TypeNode*, const Schema*> validators_;
};

}  // namespace stepwell::workflows
