// A model that returns the fixed replies of a script.
#include <algorithm>
#include <format>

#include <boost/asio/this_coro.hpp>
#include <boost/mp11/algorithm.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/models/providers.hpp>

namespace stepwell::models {
namespace {

struct ScriptedReply {
  std::string text;
  std::vector<ToolCall> calls;
  std::optional<Json> answer;
  FinishReason finish = FinishReason::complete;
  std::optional<std::int64_t> input_tokens;
  std::optional<std::int64_t> output_tokens;
  Duration delay{};
  std::optional<ModelError::Kind> error;
};

/// The replies of the agents whose paths a key matches.
struct ScriptSection {
  std::string key;
  std::vector<ScriptedReply> replies;
};

/// Parses one reply. Error messages start with `location`.
class ScriptReader {
 public:
  explicit ScriptReader(std::string location) : location_(std::move(location)) {}

  ScriptedReply read_reply(const Json& reply) const {
    if (reply.is_string()) return {.text = std::string(reply.as_string())};
    check_keys(reply, "a reply that is not text", {"text", "calls", "answer", "finish", "tokens", "delay", "error"});
    ScriptedReply scripted;
    for (const auto& [key, value] : reply.members()) {
      if (key == "text") scripted.text = read_text(value, "`text`");
      if (key == "calls") scripted.calls = read_calls(value);
      if (key == "answer") scripted.answer = value;
      if (key == "finish") scripted.finish = read_enumerator<FinishReason>(value, "`finish`");
      if (key == "error") scripted.error = read_enumerator<ModelError::Kind>(value, "`error`");
      if (key == "delay") scripted.delay = read_duration(value);
      if (key == "tokens") {
        check_keys(value, "`tokens`", {"input", "output"});
        scripted.input_tokens = read_count(value["input"]);
        scripted.output_tokens = read_count(value["output"]);
      }
    }
    return scripted;
  }

  void require(bool condition, std::string_view description) const {
    if (!condition) throw Error("invalid_script", std::format("{}: {}", location_, description));
  }

 private:
  void check_choice(std::string_view name, std::string_view description,
                    const std::vector<std::string>& choices) const {
    if (std::ranges::contains(choices, name)) return;
    const auto suggestion = find_closest_match(name, choices);
    require(false, std::format("unknown {} {}; {}", description, quote(name),
                               suggestion ? std::format("did you mean '{}'?", *suggestion)
                                          : std::format("use one of {}", join_strings(choices, ", "))));
  }

  void check_keys(const Json& map, std::string_view description, const std::vector<std::string>& keys) const {
    require(map.is_object(), std::format("{} must be a map of {}", description, join_strings(keys, ", ")));
    for (const auto& member : map.members()) check_choice(member.key, "key", keys);
  }

  std::string read_text(const Json& value, std::string_view description) const {
    require(value.is_string(), std::format("{} must be text", description));
    return std::string(value.as_string());
  }

  template <class Enum>
  Enum read_enumerator(const Json& value, std::string_view description) const {
    const std::string name = read_text(value, description);
    std::vector<std::string> names;
    for (const auto& entry : list_enum_names(Enum())) names.emplace_back(entry.name);
    check_choice(name, description, names);
    return *parse_enum<Enum>(name);
  }

  Duration read_duration(const Json& value) const {
    const auto parsed = parse_duration(value.string_or(""));
    require(parsed.has_value(), "`delay` must be a time such as 200ms");
    return *parsed;
  }

  std::optional<std::int64_t> read_count(const Json& value) const {
    require(value.is_null() || (value.int_or(-1) >= 0 && value.as_int() <= INT32_MAX),
            "a count of tokens must be a whole number from 0 to 2147483647");
    return value.to_int();
  }

  std::vector<ToolCall> read_calls(const Json& list) const {
    require(list.is_array(), "`calls` must be a list");
    std::vector<ToolCall> result;
    for (const Json& call : list.items()) {
      check_keys(call, "a call", {"tool", "args"});
      result.push_back({.name = read_text(call["tool"], "a call's `tool`"),
                        .arguments = call["args"].is_null() ? "{}" : call["args"].text()});
    }
    return result;
  }

  std::string location_;
};

std::vector<std::string_view> split_path(std::string_view path) {
  std::vector<std::string_view> result;
  for (std::size_t start = 0; start <= path.size(); start += result.back().size() + 1) {
    result.push_back(path.substr(start, path.find('/', start) - start));
  }
  return result;
}

/// Whether `segment` is `name` followed by digits.
bool is_numbered_segment(std::string_view segment, std::string_view name) {
  return segment.starts_with(name) && segment.size() > name.size() &&
         segment.find_first_not_of("0123456789", name.size()) == std::string_view::npos;
}

/// Returns how specifically `key` matches `path`: more literal segments score higher, then a full path over a step
/// name.
std::optional<std::pair<std::ptrdiff_t, bool>> score_key(std::string_view key,
                                                         const std::vector<std::string_view>& path) {
  if (key == "*") return {{0, false}};
  const auto pattern = split_path(key);
  const auto matches = [](std::string_view expected, std::string_view segment) {
    return expected == "*" || expected == segment;
  };
  if (std::ranges::equal(pattern, path, matches))
    return {{std::ssize(pattern) - std::ranges::count(pattern, "*"), true}};
  const auto name = std::find_if(path.rbegin(), path.rend(), [](std::string_view segment) {
    return !is_numbered_segment(segment, "") && !is_numbered_segment(segment, "round");
  });
  if (name != path.rend() && *name == key) return {{1, false}};
  return std::nullopt;
}

/// Wraps `answer` in `{value: …}` if `schema` is such a wrapper.
Json wrap_answer(const Json& answer, const Json& schema) {
  const auto is_wrapper = [](const Json& object) { return object.size() == 1 && object.find("value") != nullptr; };
  return is_wrapper(schema["properties"]) && !is_wrapper(answer) ? Json::object({{"value", answer}}) : answer;
}

void add_answer(Message& message, const Json& answer, const Request& request) {
  if (request.declarations == nullptr) {
    message.text += answer.dump();
    return;
  }
  const auto& tools = request.declarations->tools;
  if (const auto tool = std::ranges::find(tools, answer_tool, &ToolDeclaration::name); tool != tools.end()) {
    message.calls.push_back({.name = tool->name, .arguments = wrap_answer(answer, tool->parameters).dump()});
  } else {
    message.text += wrap_answer(answer, request.declarations->answer_schema).dump();
  }
}

std::size_t count_message_bytes(const Message& message) {
  std::size_t bytes = message.text.size();
  for (const ToolCall& call : message.calls) bytes += call.name.size() + call.arguments.size();
  return bytes;
}

Reply build_scripted_reply(const ScriptedReply& scripted, const Request& request) {
  Reply reply{.message = {.role = Role::assistant, .text = scripted.text, .calls = scripted.calls},
              .finish_reason = scripted.finish};
  if (scripted.answer) add_answer(reply.message, *scripted.answer, request);
  int number = 0;
  for (ToolCall& call : reply.message.calls) call.id = std::format("call_{}_{}", request.turn + 1, ++number);

  const auto estimate_token_count = [](std::size_t bytes) { return static_cast<std::int64_t>((bytes + 3) / 4); };
  std::size_t input_bytes = request.instructions.size();
  for (const MessagePtr& message : request.messages) input_bytes += count_message_bytes(*message);
  reply.tokens.input = scripted.input_tokens.value_or(estimate_token_count(input_bytes));
  reply.tokens.output = scripted.output_tokens.value_or(estimate_token_count(count_message_bytes(reply.message)));
  if (request.on_text && !reply.message.text.empty()) request.on_text(reply.message.text);
  return reply;
}

Task<> sleep_for(Duration delay, std::stop_token stop) {
  const auto clock = make_real_clock(co_await boost::asio::this_coro::executor);
  co_await clock->sleep_for(delay, std::move(stop));
}

class ScriptedModel final : public Model {
 public:
  ScriptedModel(std::string name, std::vector<ScriptSection> sections)
      : name_(std::move(name)), sections_(std::move(sections)) {}

  Task<AttemptResult> attempt(const Request& request, std::stop_token stop) override {
    const ScriptSection* section = find_section(request.path);
    if (section == nullptr) {
      co_return make_error(ModelError::Kind::rejected,
                           std::format("has no replies for {0}: add the key {0}, or '*'", quote(request.path)));
    }
    if (std::cmp_greater_equal(request.turn, section->replies.size())) {
      co_return make_error(ModelError::Kind::rejected,
                           std::format("has run out of replies for {}: add reply {}{}", quote(request.path),
                                       request.turn + 1, section->key == "*" ? "" : " under " + quote(section->key)));
    }
    const ScriptedReply& scripted = section->replies.at(request.turn);
    if (scripted.delay > Duration::zero()) co_await sleep_for(std::min(scripted.delay, request.timeout), stop);
    if (stop.stop_requested()) co_return make_error(ModelError::Kind::stopped, "was stopped");
    if (scripted.delay > request.timeout) {
      co_return make_error(ModelError::Kind::unavailable, "timed out after " + format_duration(request.timeout));
    }
    if (scripted.error) co_return make_error(*scripted.error, "specifies an error for this turn");
    co_return build_scripted_reply(scripted, request);
  }

 private:
  const ScriptSection* find_section(std::string_view path) const {
    const auto path_segments = split_path(path);
    const auto best = std::ranges::max_element(
        sections_, {}, [&](const ScriptSection& section) { return score_key(section.key, path_segments); });
    return best != sections_.end() && score_key(best->key, path_segments) ? &*best : nullptr;
  }

  ModelError make_error(ModelError::Kind kind, std::string_view description) const {
    return {kind, std::format("the script {} {}", name_, description)};
  }

  std::string name_;
  std::vector<ScriptSection> sections_;
};

ScriptSection read_section(const std::string& key, const Json& replies, const std::string& location) {
  ScriptReader(location).require(replies.is_array(), "expected a list of replies");
  ScriptSection section{key};
  for (const Json& reply : replies.items()) {
    section.replies.push_back(
        ScriptReader(std::format("{}, reply {}", location, section.replies.size() + 1)).read_reply(reply));
  }
  return section;
}

}  // namespace

std::shared_ptr<Model> make_scripted_model(const Json& script, const std::string& name) {
  ScriptReader(name).require(script.is_array() || script.is_object(),
                             "a script is a list of replies, or a map from an agent's path to one");
  std::vector<ScriptSection> sections;
  if (script.is_array()) sections.push_back(read_section("*", script, name));
  for (const auto& [key, replies] : script.members())
    sections.push_back(read_section(key, replies, name + ", under " + quote(key)));
  return std::make_shared<ScriptedModel>(name, std::move(sections));
}

}  // namespace stepwell::models
