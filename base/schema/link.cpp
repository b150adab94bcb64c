// Resolves identifiers and references, and propagates kinds and defaults through them.
#include <algorithm>
#include <charconv>
#include <filesystem>
#include <format>

#include <boost/algorithm/string/replace.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/url.hpp>

#include <stepwell/base/text.hpp>

#include "schema/compiler.hpp"
#include "schema/error_messages.hpp"

namespace stepwell::schema {
namespace {

constexpr int max_document_depth = 256;
constexpr int max_chain_length = 256;

std::string_view strip_fragment(std::string_view uri) { return uri.substr(0, uri.find('#')); }

/// Generators leave names such as `Page[Item]` unescaped, so the fragment is not held to the grammar of a URI.
std::string get_fragment(std::string_view uri) {
  const std::string_view text = uri.substr(std::min(strip_fragment(uri).size() + 1, uri.size()));
  const auto escaped = boost::urls::make_pct_string_view({text.data(), text.size()});
  return escaped ? escaped->decode() : std::string(text);
}

const Json* find_child(const Json& parent, std::string_view step) {
  if (!parent.is_array()) return parent.find(step);
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(step.data(), step.data() + step.size(), index);
  const bool whole = error == std::errc() && end == step.data() + step.size();
  return whole && index < parent.size() ? &parent[index] : nullptr;
}

Kinds get_kinds(std::span<const Json> values) {
  Kinds kinds = 0;
  for (const Json& value : values) kinds |= get_kind(value);
  return kinds;
}

Kinds get_union_kinds(const Nodes& branches) {
  Kinds kinds = branches.empty() ? any_kind : 0;
  for (const Node* branch : branches) kinds |= branch->possible_kinds;
  return kinds;
}

/// Derives `possible_kinds` and `default_value` from the keywords of `node` and its in-place applicators.
void derive_kinds_and_default(Node& node) {
  node.possible_kinds = node.type;
  if (node.choices) node.possible_kinds &= get_kinds(node.choices->values());
  if (node.constant != nullptr) node.possible_kinds &= get_kind(*node.constant);
  if (const Logic* logic = node.logic.get()) {
    const auto add = [&node](const Node* part) {
      node.possible_kinds &= part->possible_kinds;
      if (node.default_value == nullptr) node.default_value = part->default_value;
    };
    if (logic->ref != nullptr) add(logic->ref);
    std::ranges::for_each(logic->all_of, add);
    node.possible_kinds &= get_union_kinds(logic->any_of) & get_union_kinds(logic->one_of);
  }
  if (node.nullable) node.possible_kinds |= to_kind_mask(Json::Kind::null);
}

}  // namespace

Program::Program(Json document, const SchemaOptions& options) { Compiler(*this, options).compile(std::move(document)); }

void Compiler::compile(Json document) {
  read_document(std::move(document), "");
  // Linking may read more documents, with references of their own.
  for (std::size_t i = 0; i < references_.size(); ++i) link_reference(references_[i]);
  for (const Node& node : program_.nodes) analyze_node(node, 0);
  for (const Node& node : program_.nodes) {
    if (!node.object) continue;
    for (const Property& property : node.object->properties) {
      if (!property.required && property.node->default_value != nullptr) ++node.object->defaults;
    }
  }
}

Resource* Compiler::read_document(Json document, const std::string& uri) {
  pointer_ = uri.empty() ? "" : uri + "#";
  if (document.depth() > max_document_depth) {
    fail(std::format("the schema is nested more than {} levels deep", max_document_depth));
  }
  const Json& root = program_.documents.emplace_back(std::move(document));
  bool asserts = true;
  const std::string dialect(strip_fragment(root["$schema"].string_or("")));
  if (!dialect.empty() && !dialect.contains("://json-schema.org/") && options_.resolve) {
    const Json vocabularies = options_.resolve(dialect).value_or(Json())["$vocabulary"];
    asserts = !vocabularies.is_object() ||
              vocabularies.find("https://json-schema.org/draft/2020-12/vocab/validation") != nullptr;
  }
  Resource* resource = add_resource(root, uri, asserts);
  read_schema(root, resource);
  return resource;
}

Resource* Compiler::add_resource(const Json& root, std::string uri, bool asserts) {
  Resource* resource = &program_.resources.emplace_back(Resource{std::move(uri), &root, pointer_, asserts});
  if (const Resource* first = resources_.emplace(resource->uri, resource).first->second; *first->root != root) {
    fail(std::format("two different schemas have the $id {}", quote(resource->uri)));
  }
  return resource;
}

Resource* Compiler::resolve_resource(const Json& schema, Resource* outer) {
  const Json* id = schema.find("$id");
  if (id == nullptr) return outer;
  std::string uri;
  {
    const PointerScope pointer_scope(*this, "$id");
    require_keyword(id->is_string(), "a URI", *id);
    uri = resolve_uri(outer->uri, strip_fragment(id->as_string()));
  }
  if (uri == outer->uri) return outer;
  if (outer->root != &schema) return add_resource(schema, std::move(uri), outer->asserts);
  // A document is registered under both its retrieval URI and its `$id`.
  resources_.emplace(uri, outer);
  outer->uri = std::move(uri);
  return outer;
}

std::string Compiler::resolve_uri(const std::string& base, std::string_view reference) const {
  if (reference.empty()) return base;
  const auto relative = boost::urls::parse_uri_reference({reference.data(), reference.size()});
  if (relative && relative->has_scheme()) return std::string(reference);
  const auto base_url = boost::urls::parse_uri(base);
  // Without an absolute base, a reference is a file path, which may leave the root document's directory.
  if (!base_url) return (std::filesystem::path(base).parent_path() / reference).lexically_normal().generic_string();
  boost::urls::url resolved;
  if (!relative || !boost::urls::resolve(*base_url, *relative, resolved)) fail(quote(reference) + " is not a URI");
  return {resolved.data(), resolved.size()};
}

void Compiler::link_reference(const Reference& reference) {
  pointer_ = reference.pointer;
  const std::string uri = resolve_uri(reference.from->resource->uri, strip_fragment(reference.text));
  Resource* resource = nullptr;
  if (const auto known = resources_.find(uri); known != resources_.end()) {
    resource = known->second;
  } else {
    auto document = options_.resolve ? options_.resolve(uri) : std::nullopt;
    if (!document) fail(std::format("there is no schema {}; nothing is fetched from the network", quote(uri)));
    resource = read_document(std::move(*document), uri);
    pointer_ = reference.pointer;
  }

  const std::string fragment = get_fragment(reference.text);
  Node* target = nullptr;
  if (fragment.empty() || fragment.starts_with('/')) {
    target = resolve_pointer(*resource, fragment, reference.text);
  } else if (const auto anchor = resource->anchors.find(fragment); anchor != resource->anchors.end()) {
    target = anchor->second;
  } else {
    fail(std::format("there is no $anchor {}; a pointer starts with '#/'", quote(fragment)));
  }
  target->referenced = true;
  Logic& logic = *reference.from->logic;
  (reference.dynamic ? logic.dynamic_ref : logic.ref) = target;
  if (reference.dynamic && resource->dynamic_anchors.contains(fragment)) {
    logic.dynamic_anchor = fragment;
    program_.dynamic = true;
  }
}

Node* Compiler::resolve_pointer(Resource& resource, const std::string& pointer, std::string_view reference) {
  const Json* schema = resource.root;
  for (std::size_t begin = 0; begin < pointer.size();) {
    const std::size_t end = std::min(pointer.find('/', begin + 1), pointer.size());
    std::string step = pointer.substr(begin + 1, end - begin - 1);
    boost::replace_all(step, "~1", "/");
    boost::replace_all(step, "~0", "~");
    const Json* child = find_child(*schema, step);
    if (child == nullptr) {
      std::vector<std::string> keys;
      for (const auto& member : schema->members()) keys.push_back(member.key);
      fail(std::format("{} leads nowhere: there is no {}{}", quote(reference), quote(step),
                       format_suggestion(step, keys)));
    }
    schema = child;
    begin = end;
  }
  for (; nodes_indexed_ < program_.nodes.size(); ++nodes_indexed_) {
    Node& node = program_.nodes[nodes_indexed_];
    nodes_.emplace(node.source, &node);
  }
  if (const auto known = nodes_.find(schema); known != nodes_.end()) return known->second;
  // The target is under a keyword that JSON Schema does not define, such as OpenAPI's `components`.
  require_keyword(schema->is_object() || schema->is_bool(), "a reference to a schema", *schema);
  pointer_ = resource.pointer + pointer;
  return read_schema(*schema, &resource);
}

void Compiler::analyze_node(const Node& node, int depth) {
  if (const Nodes parts = list_in_place_applicators(node); !parts.empty()) {
    if (const auto [visit, first] = visits_.emplace(&node, Visit::open); !first) {
      if (visit->second == Visit::done) return;
      fail_at_last_reference("this reference leads back to itself without going into a property or an item");
    }
    if (depth > max_chain_length)
      fail_at_last_reference(std::format("more than {} schemas apply one another in a row", max_chain_length));
    reference_stack_.push_back(&node);
    for (const Node* part : parts) analyze_node(*part, depth + 1);
    reference_stack_.pop_back();
    visits_[&node] = Visit::done;
  }
  // Nodes hold const pointers to each other, but are mutable until compilation ends.
  derive_kinds_and_default(const_cast<Node&>(node));
}

void Compiler::fail_at_last_reference(const std::string& message) {
  for (auto node = reference_stack_.rbegin(); node != reference_stack_.rend(); ++node) {
    for (const Reference& reference : references_) {
      if (reference.from != *node) continue;
      pointer_ = reference.pointer;
      fail(message);
    }
  }
  fail(message);
}

}  // namespace stepwell::schema
