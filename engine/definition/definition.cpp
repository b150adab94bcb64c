#include "definition/definition.hpp"

#include <algorithm>
#include <format>
#include <iterator>

#include <boost/algorithm/hex.hpp>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/workflow.hpp>
#include <stepwell/models/providers.hpp>

#include "common/json_object_builder.hpp"
#include "common/secret_redactor.hpp"
#include "definition/function_providers.hpp"
#include "definition/tool_config.hpp"

namespace stepwell::engine {
namespace {

Json encode_bytes(const std::string& bytes) {
  return is_utf8(bytes) ? Json(bytes) : Json().with("hex", boost::algorithm::hex(bytes));
}

std::string decode_bytes(const Json& stored) {
  return stored.is_string() ? get_string(stored) : boost::algorithm::unhex(get_string(stored["hex"]));
}

Json encode_signatures(const std::vector<Signature>& signatures) {
  Json::Items items;
  for (const Signature& each : signatures) {
    JsonObjectBuilder data;
    data.set("name", each.name).set("description", each.description).set("effect", enum_to_string(each.effect));
    items.push_back(data.set("input", each.input).set("output", each.output).build_object());
  }
  return Json::array(std::move(items));
}

std::vector<Signature> decode_signatures(const Json& stored) {
  std::vector<Signature> signatures;
  for (const Json& each : stored.items()) {
    signatures.push_back({get_string(each["name"]), get_string(each["description"]),
                          parse_enum<Effect>(each["effect"].string_or("")).value_or(Effect::once), each["input"],
                          each["output"]});
  }
  return signatures;
}

template <class Map>
Json make_object(const Map& map) {
  Json::Members members;
  for (const auto& [key, value] : map) members.push_back({key, value});
  return Json::object(std::move(members));
}

workflows::Catalog make_empty_catalog() {
  workflows::Catalog catalog{.providers = models::list_built_in_providers()};
  catalog.providers.emplace_back("script");
  return catalog;
}

void add_function_provider(workflows::Catalog& catalog, const std::string& name) {
  catalog.providers.push_back(name);
  catalog.function_providers.push_back(name);
}

/// Whether two schemas are equal apart from descriptions. With `may_grow`, `current` may have more optional fields.
bool is_schema_compatible(const Json& stored, const Json& current, bool may_grow, bool is_name_map = false) {
  const auto is_compatible = [&](const Json& a, const Json& b) { return is_schema_compatible(a, b, may_grow); };
  if (stored.is_array() && current.is_array())
    return std::ranges::equal(stored.items(), current.items(), is_compatible);
  if (!stored.is_object() || !current.is_object()) return stored == current;
  const auto is_description = [is_name_map](const Json::Member& member) {
    return !is_name_map && member.key == "description";
  };
  for (const Json::Member& member : stored.members()) {
    if (is_description(member)) continue;
    const Json* other = current.find(member.key);
    const bool holds_names = !is_name_map && (member.key == "properties" || member.key == "$defs");
    if (other == nullptr || !is_schema_compatible(member.value, *other, may_grow, holds_names)) return false;
  }
  return (is_name_map && may_grow) || std::ranges::all_of(current.members(), [&](const Json::Member& member) {
           return is_description(member) || stored.find(member.key) != nullptr;
         });
}

std::string_view find_tool_mismatch(const Signature& stored, const Tools& tools) {
  const auto found = tools.functions().find(stored.name);
  if (found == tools.functions().end()) return "this program does not have it";
  const Signature& current = found->second.signature;
  if (current.effect != stored.effect) return "its effect has changed";
  if (!is_schema_compatible(stored.input, current.input, true)) return "its argument type has changed";
  if (!is_schema_compatible(stored.output, current.output, false)) return "its result type has changed";
  return {};
}

/// A server is given secrets, and its output goes into the store, into prompts and into diagnostics.
Json list_server_tools(const workflows::McpServer& server, const std::map<std::string, Json>& files) {
  std::string source;
  for (const auto& [path, bytes] : files) source.append(decode_bytes(bytes)).push_back('\n');
  const SecretRedactor redactor = SecretRedactor::from_source(source);
  const std::vector<std::string>& secret_names = server.secret_names;
  try {
    return redactor.apply_to_tool_list(encode_signatures(tools::mcp::list_tools(make_server_config(server))),
                                       secret_names);
  } catch (const Error& error) {
    throw Error(error.code(), escape_control_characters(truncate_with_ellipsis(
                                  redactor.apply(std::string(error.what()), secret_names), 4000)));
  }
}

}  // namespace

std::shared_ptr<const Definition> Definition::compile(const std::string& source, const std::filesystem::path& file,
                                                      const Tools& tools, const Providers& providers) {
  workflows::Catalog catalog = make_empty_catalog();
  for (const auto& [name, function] : tools.functions()) catalog.tools[name] = function.signature;
  catalog.types = tools.types();
  for (const auto& [name, function] : providers.get_functions()) add_function_provider(catalog, name);

  std::map<std::string, Json> files;
  std::map<std::string, Json> servers;
  workflows::Sources sources{
      .base_directory = std::filesystem::weakly_canonical(std::filesystem::absolute(file).parent_path()),
      .entry = file.filename(),
      .display_directory = file.parent_path()};
  sources.read = [&](const std::string& path) {
    // Each file is read once, so what is stored is what was compiled.
    if (!files.contains(path)) {
      files[path] = encode_bytes(
          path == sources.entry ? source : read_file(sources.display_directory / path, workflows::max_source_bytes));
    }
    return decode_bytes(files[path]);
  };
  sources.is_file = [&](const std::string& path) {
    std::error_code inaccessible;
    return std::filesystem::is_regular_file(sources.base_directory / path, inaccessible);
  };
  sources.list_tools = [&](const workflows::McpServer& server) {
    if (!servers.contains(server.id)) servers.emplace(server.id, list_server_tools(server, files));
    return decode_signatures(servers[server.id]);
  };

  auto definition = std::make_shared<Definition>();
  definition->plan = workflows::compile(sources, catalog);
  for (const auto& [id, tool] : definition->plan->tools) {
    if (std::holds_alternative<workflows::Function>(tool.body)) {
      if (auto used = catalog.tools.extract(tool.name)) definition->functions.push_back(std::move(used.mapped()));
    }
  }
  JsonObjectBuilder data;
  data.set("folder", encode_bytes(sources.base_directory)).set("entry", sources.entry).set("files", make_object(files));
  data.set("tools", encode_signatures(definition->functions)).set("types", make_object(catalog.types));
  data.set("servers", make_object(servers));
  // Omitted if empty, so that a program's providers do not change the hash of a definition that uses none.
  if (const auto names = list_function_providers(*definition->plan); !names.empty())
    data.set("providers", Json::array(Json::Items(names.begin(), names.end())));
  definition->text = data.build_object().dump();
  definition->hash = compute_digest({definition->text});
  return definition;
}

std::shared_ptr<const Definition> Definition::restore(std::string text) {
  const Json stored = parse_stored_json(text);
  auto definition = std::make_shared<Definition>();
  definition->hash = compute_digest({text});
  definition->text = std::move(text);
  definition->functions = decode_signatures(stored["tools"]);

  workflows::Catalog catalog = make_empty_catalog();
  for (const Signature& each : definition->functions) catalog.tools[each.name] = each;
  for (const auto& [name, schema] : stored["types"].members()) catalog.types[name] = schema;
  for (const Json& name : stored["providers"].items()) add_function_provider(catalog, get_string(name));
  workflows::Sources sources{.base_directory = decode_bytes(stored["folder"]), .entry = get_string(stored["entry"])};
  sources.display_directory = sources.base_directory;
  sources.is_stored = true;
  sources.read = [&stored](const std::string& path) {
    if (const Json* bytes = stored["files"].find(path)) return decode_bytes(*bytes);
    throw Error("unreadable_file", path + " was not kept with the run");
  };
  sources.list_tools = [&stored](const workflows::McpServer& server) {
    return decode_signatures(stored["servers"][server.id]);
  };
  definition->plan = workflows::compile(sources, catalog);
  return definition;
}

void Definition::require_tools(const Tools& tools) const {
  for (const Signature& each : functions) {
    if (const std::string_view reason = find_tool_mismatch(each, tools); !reason.empty()) {
      throw Error("tool_mismatch",
                  std::format("the run needs the C++ tool {} as it was when the run started, but {}. Use "
                              "the program that started it, or fork the run with --workflow",
                              quote(each.name), reason));
    }
  }
}

}  // namespace stepwell::engine

namespace stepwell {

Workflow Workflow::load(const std::filesystem::path& file, const Tools& tools, const Providers& providers) {
  return load_source(read_file(file, workflows::max_source_bytes), tools, providers, file);
}

Workflow Workflow::load_source(const std::string& text, const Tools& tools, const Providers& providers,
                               const std::filesystem::path& file) {
  if (!file.has_filename())
    throw Error("invalid_usage", "a workflow's `file` needs a file name: " + quote(file.string()));
  return Workflow(engine::Definition::compile(text, file, tools, providers));
}

const workflows::Plan& Workflow::plan() const { return *definition_->plan; }

}  // namespace stepwell
