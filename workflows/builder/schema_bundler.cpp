#include "builder/schema_bundler.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "builder/schema_recognition.hpp"
#include "types/element_conversion.hpp"
#include "types/schema_keywords.hpp"

namespace stepwell::workflows {
namespace {

/// Embeds each file under `$defs`, and rewrites the references to it.
class SchemaBundler {
 public:
  SchemaBundler(CompilationContext& context, SourceRange range) : context_(context), range_(range) {}

  Json bundle_files(const std::string& reference, const std::string& from) {
    const Json bundle = collect_files(reference, from);
    if (bundle.is_null() || !check_target(bundle, reference)) return {};
    Json marked = context_.mark_foreign_defaults(bundle);
    for (const std::string& name : workflow_files_) {
      marked = marked.with("$defs", marked["$defs"].with(name, bundle["$defs"][name]));
    }
    return marked;
  }

 private:
  /// Returns false after reporting that `bundle` is not a JSON Schema.
  bool check_target(const Json& bundle, const std::string& reference) {
    // The caller reports a document that does not compile.
    if (context_.sources.is_stored || !is_self_contained(bundle)) return true;
    auto problem =
        find_non_schema(context_.types.compile(bundle), *context_.load_document(files_.front().first, range_));
    if (!problem) return true;
    context_.diagnostics.report_error(range_,
                                      std::format("{} is not a JSON Schema: {}", quote(reference), problem->message),
                                      std::move(problem->hint));
    return false;
  }

  Json collect_files(const std::string& reference, const std::string& from) {
    const std::size_t error_count = context_.diagnostics.get_error_count();
    const std::string target = rewrite_reference(reference, from);
    Json::Members definitions;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      const auto [path, name] = files_[i];
      const Element* root = context_.load_document(path, range_);
      if (root == nullptr) return {};
      Json schema = to_json(*root, {}, context_.diagnostics);
      if (i == 0 && !reference.contains('#') && is_self_contained(schema)) return schema;
      if (is_workflow_with_types(*root)) workflow_files_.push_back(name);
      definitions.push_back({name, rewrite_references(schema.is_object() ? schema.without("$id") : schema, path)});
    }
    if (context_.diagnostics.get_error_count() != error_count) return {};
    return Json::object({{"$ref", target}, {"$defs", Json::object(std::move(definitions))}});
  }

  bool is_self_contained(const Json& schema) {
    try {
      context_.types.compile(schema);
      return true;
    } catch (const SchemaError&) {
      return false;
    }
  }

  /// Rewrites `reference`, from the file `from`, to point into the bundle.
  std::string rewrite_reference(const std::string& reference, const std::string& from) {
    const std::size_t hash = std::min(reference.find('#'), reference.size());
    const std::string pointer = reference.substr(std::min(hash + 1, reference.size()));
    if (reference.find(':') < hash) {
      context_.diagnostics.report_error(range_, "the schema at " + quote(reference) + " is not fetched",
                                        "save it beside the workflow, and name the file");
      return reference;
    }
    const std::string name = get_definition_name(hash == 0 ? from : resolve_path(from, reference.substr(0, hash)));
    const bool is_anchor = !pointer.empty() && !pointer.starts_with('/');
    return is_anchor ? "#" + pointer : "#/$defs/" + name + pointer;
  }

  std::string get_definition_name(const std::string& path) {
    const auto [known, is_new] = names_.try_emplace(path);
    if (is_new) {
      std::string& name = known->second = std::filesystem::path(path).stem().string();
      std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
      if (name.empty() || !used_names_.insert(name).second) name += std::format("_{}", files_.size());
      files_.emplace_back(path, name);
    }
    return known->second;
  }

  Json rewrite_references(const Json& schema, const std::string& path) {
    if (schema.is_array()) {
      Json::Items items;
      for (const Json& item : schema.items()) items.push_back(rewrite_references(item, path));
      return Json::array(std::move(items));
    }
    if (!schema.is_object()) return schema;
    Json::Members members(schema.members().begin(), schema.members().end());
    for (auto& [key, value] : members) {
      const KeywordValueKind value_kind = get_keyword_value_kind(key);
      if (key == "$ref" && value.is_string()) {
        value = rewrite_reference(value.text(), path);
      } else if (value_kind == KeywordValueKind::named_schemas && value.is_object()) {
        Json::Members named(value.members().begin(), value.members().end());
        for (auto& each : named) each.value = rewrite_references(each.value, path);
        value = Json::object(std::move(named));
      } else if (value_kind != KeywordValueKind::data) {
        value = rewrite_references(value, path);
      }
    }
    return Json::object(std::move(members));
  }

  CompilationContext& context_;
  SourceRange range_;
  std::vector<std::pair<std::string, std::string>> files_;  ///< path and definition name, in discovery order
  std::map<std::string, std::string> names_;
  std::set<std::string> used_names_;
  std::vector<std::string> workflow_files_;  ///< by their names in `$defs`
};

}  // namespace

Json bundle_schema(const Element& reference, const std::string& from, CompilationContext& context) {
  return SchemaBundler(context, reference.range).bundle_files(reference.text, from);
}

}  // namespace stepwell::workflows
