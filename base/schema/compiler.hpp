#pragma once

#include <unordered_map>

#include "schema/node.hpp"

namespace stepwell::schema {

/// Fills a `Program`: keywords.cpp reads the documents into nodes, then link.cpp joins them by their references.
class Compiler {
 public:
  Compiler(Program& program, const SchemaOptions& options) : program_(program), options_(options) {}

  void compile(Json document);

 private:
  struct Reference {
    Node* from;
    std::string_view text;
    bool dynamic;
    std::string pointer;
  };
  enum class Visit : std::uint8_t { open, done };

  /// Appends a segment to `pointer_` for its lifetime.
  class PointerScope {
   public:
    PointerScope(Compiler& compiler, std::string_view step);
    PointerScope(const PointerScope&) = delete;
    PointerScope& operator=(const PointerScope&) = delete;
    ~PointerScope() { pointer_.resize(size_); }

   private:
    std::string& pointer_;
    std::size_t size_;
  };

  [[noreturn]] void fail(const std::string& message) const;
  void require_keyword(bool condition, std::string_view expected, const Json& found) const;

  // keywords.cpp
  Node* read_schema(const Json& schema, Resource* resource);
  Nodes read_list(const Json& list, Resource* resource);
  std::vector<Property> read_map(const Json& map, Resource* resource);
  bool read_core(Node& node, std::string_view keyword, const Json& value, Resource* resource);
  bool read_logic(Node& node, std::string_view keyword, const Json& value, Resource* resource);
  bool read_children(Node& node, std::string_view keyword, const Json& value, Resource* resource);
  bool read_count(Node& node, std::string_view keyword, const Json& value);
  bool read_number_rule(Node& node, std::string_view keyword, const Json& value);
  void read_assertion(Node& node, std::string_view keyword, const Json& value);
  void read_dependencies(Node& node, std::string_view keyword, const Json& value, Resource* resource);
  Kinds read_type(const Json& name) const;
  std::span<const Json> read_names(const Json& names) const;
  Pattern read_pattern(std::string_view source) const;

  // link.cpp
  Resource* read_document(Json document, const std::string& uri);
  Resource* add_resource(const Json& root, std::string uri, bool asserts);
  Resource* resolve_resource(const Json& schema, Resource* outer);
  std::string resolve_uri(const std::string& base, std::string_view reference) const;
  void link_reference(const Reference& reference);
  Node* resolve_pointer(Resource& resource, const std::string& pointer, std::string_view reference);
  void analyze_node(const Node& node, int depth);
  /// Throws a `SchemaError` at the last reference that `analyze_node` followed.
  [[noreturn]] void fail_at_last_reference(const std::string& message);

  Program& program_;
  const SchemaOptions& options_;
  std::string pointer_;
  std::deque<Reference> references_;
  std::map<std::string, Resource*, std::less<>> resources_;
  std::unordered_map<const Json*, Node*> nodes_;  ///< filled only when a reference needs it
  std::size_t nodes_indexed_ = 0;
  std::unordered_map<const Node*, Visit> visits_;
  Nodes reference_stack_;
};

}  // namespace stepwell::schema
