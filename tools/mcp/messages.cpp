#include "mcp/messages.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <set>

#include <boost/algorithm/string/case_conv.hpp>
#include <openssl/evp.h>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/schema.hpp>
#include <stepwell/base/text.hpp>

#include "mcp/transport.hpp"

namespace stepwell::tools::mcp {
namespace {

constexpr std::int64_t parse_error = -32700;
constexpr std::int64_t method_not_found = -32601;
constexpr std::int64_t internal_error = -32603;
constexpr std::int64_t header_mismatch = -32020;
constexpr std::string_view header_annotation = "x-mcp-header";

std::string get_block_text(const Json& block) {
  const Json& item = block["type"] == "resource" ? block["resource"] : block;
  if (item["text"].is_string()) return item["text"].text();
  if (item["uri"].is_string()) return std::format("[{}]", item["uri"].as_string());
  return std::format("[{}, not shown]", item["mimeType"].string_or("content that is not text"));
}

std::string get_content_text(const Json& result) {
  const Json* structured = result.find("structuredContent");
  if (result["content"].size() == 0 && structured != nullptr) return structured->text();
  std::string text;
  for (const Json& block : result["content"].items())
    text.append(text.empty() ? "" : "\n").append(get_block_text(block));
  return text;
}

/// The official SDKs report an exception inside a tool in the same way as a tool that declined to start.
AttemptResult classify_tool_error(std::string message, const ToolCall& call) {
  if (message.empty()) message = "The tool reported an error.";
  if (!call.has_effect || call.trusts_errors)
    return {.kind = AttemptResult::Kind::refusal, .reason = std::move(message)};
  return {.kind = AttemptResult::Kind::unknown,
          .reason =
              "it reported an error, perhaps after its effect (if it only reads, give it `effect: none`): " + message};
}

std::string encode_header_value(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }) &&
                        !text.starts_with(' ') && !text.ends_with(' ') && !text.starts_with("=?base64?");
  if (is_plain) return text;
  std::string encoded((text.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()), reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  return "=?base64?" + encoded + "?=";
}

void add_annotated_headers(http::Headers& headers, const Json& schema, const Json& value) {
  if (schema[header_annotation].is_string() && !value.is_null()) {
    headers.emplace_back("Mcp-Param-" + schema[header_annotation].text(), encode_header_value(value.text()));
  }
  for (const auto& [name, property] : schema["properties"].members())
    add_annotated_headers(headers, property, value[name]);
}

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("!#$%&'*+-.^_`|~").contains(static_cast<char>(c));
  });
}

/// `is_reachable` is true if the path from the root to `schema` consists only of `properties`.
bool validate_header_annotations(const Json& schema, bool is_reachable, std::set<std::string>& names) {
  const auto validate_unreachable = [&names](const Json& inner) {
    return validate_header_annotations(inner, false, names);
  };
  for (const auto& [key, value] : schema.members()) {
    if (key == header_annotation) {
      const Json& type = schema["type"];
      if (!is_reachable || !is_header_name(value.string_or("")) || type == "number" || type == "object" ||
          type == "array" || !names.insert(boost::to_lower_copy(value.text())).second) {
        return false;
      }
    } else if (key == "properties") {
      for (const Json::Member& property : value.members()) {
        if (!validate_header_annotations(property.value, is_reachable, names)) return false;
      }
    } else if (!validate_unreachable(value)) {
      return false;
    }
  }
  return std::ranges::all_of(schema.items(), validate_unreachable);
}

}  // namespace

Json Transport::make_request(std::string_view method, Json params) {
  if (is_stateless()) {
    params = params.with("_meta", params["_meta"]
                                      .with("io.modelcontextprotocol/protocolVersion", revision)
                                      .with("io.modelcontextprotocol/clientCapabilities", Json::object())
                                      .with("io.modelcontextprotocol/clientInfo", make_client_info()));
  }
  return make_notification(method, std::move(params)).with("id", ++last_id_);
}

Json make_client_info() { return Json().with("name", "stepwell").with("version", STEPWELL_VERSION); }

Json make_notification(std::string_view method, Json params) {
  const Json message = Json().with("jsonrpc", "2.0").with("method", method);
  return params.is_null() ? message : message.with("params", std::move(params));
}

Json make_cancellation(const Json& request) {
  return make_notification("notifications/cancelled", Json().with("requestId", request["id"]));
}

bool is_response(const Json& message) {
  return message.find("jsonrpc") != nullptr && message.find("method") == nullptr &&
         (message["result"].is_object() || message["error"].is_object());
}

AttemptResult ParsedMessage::to_attempt() const {
  return error.empty() ? AttemptResult{.value = message}
                       : AttemptResult{.kind = AttemptResult::Kind::unknown, .reason = error};
}

ParsedMessage parse_message(std::string_view bytes, std::string_view encoding) try {
  const auto text = decode_text(bytes, encoding);
  if (text) return {.message = Json::parse(*text)};
  return {
      .message = Json::try_parse(to_valid_utf8(bytes)).value_or(Json()),
      .error = std::format("its response has {}. An MCP server must send UTF-8, so the `encoding` key does not apply",
                           text.error())};
} catch (const JsonError& error) {
  return {.error = std::format("its response is not valid JSON: {}", error.what())};
}

Json answer_to(const Json& message) {
  if (message.find("jsonrpc") == nullptr || !message["method"].is_string() || message["id"].is_null()) return {};
  const Json response = Json().with("jsonrpc", "2.0").with("id", message["id"]);
  if (message["method"] == "ping") return response.with("result", Json::object());
  return response.with("error", Json().with("code", method_not_found).with("message", "Method not found"));
}

std::string describe_error(const Json& response) {
  const Json& error = response["error"];
  return std::format("{} (MCP error {})", error["message"].string_or("no message"), error["code"].dump());
}

AttemptResult read_call_response(const Json& response, const ToolCall& call) {
  if (response["error"].is_object()) {
    // Only these errors always precede execution. "Invalid params" is also sent for an invalid result.
    const std::int64_t code = response["error"]["code"].int_or(0);
    if (code == parse_error || code == header_mismatch || code == unsupported_revision) {
      return {.kind = AttemptResult::Kind::misconfigured, .reason = describe_error(response)};
    }
    if (code == internal_error) return {.kind = AttemptResult::Kind::unknown, .reason = describe_error(response)};
    return classify_tool_error(describe_error(response), call);
  }

  const Json& result = response["result"];
  if (result["resultType"].string_or("complete") != "complete") {
    return classify_tool_error("The tool asked for input that a workflow cannot give.", call);
  }
  if (result["isError"].bool_or(false)) return classify_tool_error(get_content_text(result), call);
  if (!call.json_output) return {.value = get_content_text(result)};
  const Json* structured = result.find("structuredContent");
  return structured != nullptr ? AttemptResult{.value = *structured} : read_output(get_content_text(result), true);
}

Signature read_signature(const Json& tool) {
  Signature signature{.name = tool["name"].text(),
                      .description = std::string(tool["description"].string_or(tool["title"].string_or(""))),
                      .input = tool["inputSchema"]};
  if (tool["annotations"]["idempotentHint"].bool_or(false)) signature.effect = Effect::idempotent;
  if (tool["annotations"]["readOnlyHint"].bool_or(false)) signature.effect = Effect::none;
  try {
    if (tool["outputSchema"].is_object()) signature.output = Schema(tool["outputSchema"]).document();
  } catch (const SchemaError&) {
    signature.output = nullptr;
  }
  return signature;
}

void add_call_headers(http::Headers& headers, const ToolCall& call) {
  headers.emplace_back("Mcp-Name", encode_header_value(call.tool));
  add_annotated_headers(headers, call.input_schema, call.args);
}

bool has_valid_header_marks(const Json& input_schema) {
  std::set<std::string> names;
  return validate_header_annotations(input_schema, true, names);
}

}  // namespace stepwell::tools::mcp
