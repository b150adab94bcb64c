#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/json.hpp>

namespace stepwell {

/// One validation error, with a message that a model or a user can act on.
struct Fault {
  std::string path;     ///< such as `items[2].sku`; empty for the value itself
  std::string message;  ///< what was found and what is allowed
  std::string keyword;  ///< the keyword that failed; it holds nothing of the value
};

/// One line for each fault: `- items[2].sku: …`.
std::string describe(std::span<const Fault> faults);

/// A document that is not a usable schema. The code is `invalid_schema`.
class SchemaError : public Error {
 public:
  SchemaError(const std::string& message, std::string pointer)
      : Error("invalid_schema", message), pointer_(std::move(pointer)) {}

  /// The JSON Pointer of the invalid keyword.
  const std::string& pointer() const noexcept { return pointer_; }

 private:
  std::string pointer_;
};

struct SchemaOptions {
  /// Returns the document that a `$ref` names; `uri` has no fragment. Nothing is fetched from the network.
  std::function<std::optional<Json>(const std::string& uri)> resolve;
  /// Whether the known formats are enforced, or only annotations.
  bool enforce_formats = true;
};

/// The normalized `value`, or the original with its validation errors in `faults`.
struct Conformed {
  Json value;
  std::vector<Fault> faults;
};

/// A compiled JSON Schema (2020-12). Immutable, cheap to copy, and usable from any thread.
class Schema {
 public:
  /// Accepts every value.
  Schema();
  /// Throws `SchemaError`.
  explicit Schema(Json document, const SchemaOptions& options = {});

  const Json& document() const noexcept;

  /// Validates `value` unchanged, as the specification defines. False also if it exceeds the depth or work limit.
  bool accepts(const Json& value) const;

  /// Validates `value` and fills in its defaults. Lists at most 20 errors, and then a count of the rest.
  Conformed conform(const Json& value) const;
  /// As `conform`, for what a model or a command line wrote: where the schema allows no string, a string that is wholly
  /// the JSON of an allowed value is read as that value.
  Conformed conform_text(const Json& value) const;

  /// Visits the root and each subschema that it applies, at any depth, once. `is_referenced` is true of the root and of
  /// each target of a reference. An unused definition is not visited.
  void visit_subschemas(const std::function<void(const Json& subschema, bool is_referenced)>& visit) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

/// Prepares the self-contained `schema` for embedding in another, whose `$defs` will be `definitions`. Adds the targets
/// of its references there, renamed on a collision. Returns the subschema to embed. Throws `SchemaError`.
Json nest_schema(const Json& schema, Json::Members& definitions);

/// Returns `document` with a `$comment` beside each `default`, which makes `conform` leave that default out of values.
/// For a schema that somebody else wrote. The marks survive `nest_schema` and serialization. Throws `SchemaError`.
Json mark_defaults_as_annotations(const Json& document);
/// Returns `document` as its author wrote it, to send to a model. Do not `conform` values to the result.
Json remove_annotation_marks(const Json& document);

/// Whether the subschema `schema` itself has a `default` that `conform` fills in.
bool has_applied_default(const Json& schema);
/// Returns the subschema `schema` with `value` as a `default` that `conform` fills in.
Json set_applied_default(const Json& schema, Json value);

}  // namespace stepwell
