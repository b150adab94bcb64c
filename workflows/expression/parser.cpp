#include "expression/parser.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include <re2/re2.h>

#include <stepwell/base/text.hpp>

#include "expression/functions.hpp"
#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

/// The maximum number of tokens in all the expressions of a workflow.
constexpr std::size_t max_tokens = 2'000'000;

struct Operator {
  std::string_view symbol;
  Op op;
  int precedence;
};
constexpr Operator operators[] = {
    {"||", Op::logical_or, 1}, {"&&", Op::logical_and, 2}, {"==", Op::equal, 3},   {"!=", Op::not_equal, 3},
    {"<", Op::less, 3},        {"<=", Op::less_equal, 3},  {">", Op::greater, 3},  {">=", Op::greater_equal, 3},
    {"in", Op::in, 3},         {"??", Op::fallback, 4},    {"+", Op::add, 5},      {"-", Op::subtract, 5},
    {"*", Op::multiply, 6},    {"/", Op::divide, 6},       {"%", Op::remainder, 6}};

/// A hint for a `lexeme` from another language; empty if it has no equivalent.
std::string suggest_equivalent(std::string_view lexeme) {
  constexpr std::pair<std::string_view, std::string_view> equivalents[] = {
      {"=", "compare with `==`"},
      {"===", "write `==`"},
      {"!==", "write `!=`"},
      {"and", "write `&&`"},
      {"&", "write `&&`"},
      {"or", "write `||`"},
      {"not", "write `!`"},
      {"is", "write `==` or `!=`"},
      {"|", "write `||` for 'or', and `value.lower()` to call a function"},
      {"$", "put the whole expression in one ${{ … }}"},
      {"len", "write `size`"},
      {"length", "write `size`"},
      {"includes", "write `contains`"},
      {"has", "write `a.b != null`"},
      {"str", "write `string`"},
      {"float", "write `double`"},
      {"number", "write `double`"}};
  const auto* equivalent = std::ranges::find(equivalents, lexeme, [](const auto& pair) { return pair.first; });
  return equivalent == std::end(equivalents) ? "" : std::string(equivalent->second);
}

template <class... Nodes>
std::vector<Node> make_operands(Nodes... nodes) {
  std::vector<Node> operands;
  operands.reserve(sizeof...(nodes));
  (operands.push_back(std::move(nodes)), ...);
  return operands;
}

/// Parses the expressions in one scalar, by precedence climbing.
class ScalarParser {
 public:
  ScalarParser(const Element& scalar, StepResolver& steps, DiagnosticCollector& diagnostics, std::size_t& token_count)
      : text_(scalar.text), map_(scalar), steps_(steps), diagnostics_(diagnostics), token_count_(token_count) {}

  Node parse_bare() {
    try {
      advance_to(0);
      Node node = parse_expression();
      if (token_.kind != Token::Kind::end) throw_unexpected_token("an operator");
      return node;
    } catch (const SyntaxError& error) {
      return report_syntax_error(error);
    }
  }

  std::vector<Node> parse_template_parts() {
    std::vector<Node> parts;
    for (std::size_t offset = 0; offset < text_.size();) {
      const std::size_t open = std::min(text_.find("${{", offset), text_.size());
      if (open > offset)
        parts.push_back(make_constant(text_.substr(offset, open - offset), map_.get_range(offset, open)));
      if (open == text_.size()) break;
      try {
        parts.push_back(parse_interpolation(open));
        offset = token_.begin + 2;
      } catch (const SyntaxError& error) {
        parts.push_back(report_syntax_error(error));
        offset = std::min(text_.find("}}", std::max(error.begin, open + 3)), text_.size());
      }
    }
    return parts;
  }

 private:
  Node parse_interpolation(std::size_t open) {
    if (text_.find("}}", open) == std::string_view::npos) {
      throw SyntaxError{open, open + 3, "this '${{' is never closed",
                        "end it with `}}`; if it has ` #` in it, " + std::string(quoting_hint)};
    }
    depth_ = 0;
    advance_to(open + 3);
    Node node = parse_expression();
    if (!text_.substr(token_.begin).starts_with("}}")) throw_unexpected_token("an operator or '}}'");
    return node;
  }

  Node report_syntax_error(const SyntaxError& error) {
    const SourceRange range = map_.get_range(error.begin, error.end);
    diagnostics_.report_error(range, error.message, error.hint);
    return {.range = range, .focus = range};
  }

  SourceRange get_token_range(const Token& token) const { return map_.get_range(token.begin, token.end); }

  void advance_to(std::size_t offset) {
    if (++token_count_ > max_tokens) {
      diagnostics_.throw_fatal_error(get_token_range(token_),
                                     std::format("the workflow's expressions have more than {} tokens", max_tokens));
    }
    consumed_end_ = offset;
    token_ = read_token(text_, offset);
  }

  Token consume_token() {
    Token consumed = token_;
    advance_to(token_.end);
    return consumed;
  }

  bool accept_symbol(std::string_view symbol) {
    if (token_.text != symbol) return false;
    advance_to(token_.end);
    return true;
  }

  void expect_symbol(std::string_view symbol) {
    if (!accept_symbol(symbol)) throw_unexpected_token(quote(symbol));
  }

  [[noreturn]] void throw_unexpected_token(const std::string& expected) const {
    const std::string found = token_.kind == Token::Kind::end ? "the end of the expression" : quote(token_.text);
    throw SyntaxError{token_.begin, token_.end, std::format("expected {}, found {}", expected, found),
                      suggest_equivalent(token_.text)};
  }

  void check_depth(int depth) const {
    if (depth <= max_expression_depth) return;
    throw SyntaxError{token_.begin, token_.end,
                      std::format("the expression is nested more than {} levels deep", max_expression_depth)};
  }

  /// Creates the node whose range is from `begin` to the last consumed token.
  Node finish_node(Op op, std::size_t begin, const Token& focus, std::vector<Node> operands = {}) {
    Node node = make_node(op, map_.get_range(begin, consumed_end_), std::move(operands));
    node.focus = get_token_range(focus);
    check_depth(node.height);
    return node;
  }

  Node parse_expression() {
    const std::size_t begin = token_.begin;
    Node node = parse_binary(1);
    if (token_.text == "?") {
      check_depth(++depth_);
      const Token question_mark = consume_token();
      if (token_.text == ".")
        throw SyntaxError{question_mark.begin, token_.end, "there is no '?.'", "write `a.b ?? fallback`"};
      Node if_true = parse_expression();
      expect_symbol(":");
      node = finish_node(Op::choose, begin, question_mark,
                         make_operands(std::move(node), std::move(if_true), parse_expression()));
      --depth_;
    }
    return node;
  }

  Node parse_binary(int min_precedence) {
    check_depth(++depth_);
    const std::size_t begin = token_.begin;
    Node node = parse_unary();
    while (true) {
      const Operator* found = std::ranges::find(operators, token_.text, &Operator::symbol);
      if (found == std::end(operators) || found->precedence < min_precedence) break;
      const Token symbol = consume_token();
      Node right = parse_binary(found->precedence + (found->op == Op::fallback ? 0 : 1));
      node = finish_node(found->op, begin, symbol, make_operands(std::move(node), std::move(right)));
    }
    --depth_;
    return node;
  }

  Node parse_unary() {
    if (token_.text != "!" && token_.text != "-") return parse_path();
    check_depth(++depth_);
    const Token sign = consume_token();
    Node operand = parse_unary();
    --depth_;
    const std::uint64_t magnitude = operand.value.to_uint().value_or(UINT64_MAX);
    const SourceRange range = map_.get_range(sign.begin, consumed_end_);
    if (sign.text == "-" && operand.value.is_integer() && magnitude <= std::uint64_t{1} << 63) {
      return make_constant(static_cast<std::int64_t>(0 - magnitude), range);
    }
    if (sign.text == "-" && operand.value.kind() == Json::Kind::real) {
      return make_constant(-operand.value.as_number(), range);
    }
    return finish_node(sign.text == "!" ? Op::logical_not : Op::negate, sign.begin, sign,
                       make_operands(std::move(operand)));
  }

  Node parse_path() {
    const std::size_t begin = token_.begin;
    Node node = parse_primary();
    while (token_.text == "." || token_.text == "[") {
      node = consume_token().text == "." ? parse_member(begin, std::move(node)) : parse_index(begin, std::move(node));
    }
    return node;
  }

  Node parse_member(std::size_t begin, Node object) {
    if (token_.kind != Token::Kind::identifier) throw_unexpected_token("a name");
    const Token name = consume_token();
    if (accept_symbol("(")) return parse_call(begin, name, make_operands(std::move(object)));
    return finish_member(begin, name, std::move(object), name.text);
  }

  Node finish_member(std::size_t begin, const Token& focus, Node object, std::string_view name) {
    // `errors.NAME.items` is not a path through `errors.NAME`: it has a value even when that is null.
    if (object.op == Op::error && name == "items") {
      Node node = finish_node(Op::item_errors, begin, focus);
      node.name = object.name;
      node.step = object.step;
      return node;
    }
    Node node = finish_node(Op::member, begin, focus, make_operands(std::move(object)));
    node.name = name;
    return node;
  }

  Node parse_index(std::size_t begin, Node object) {
    const Token first = token_;
    Node key = parse_expression();
    expect_symbol("]");
    if (!key.value.is_string())
      return finish_node(Op::index, begin, first, make_operands(std::move(object), std::move(key)));
    return finish_member(begin, first, std::move(object), key.value.as_string());
  }

  void parse_items_until(std::string_view closing, std::vector<Node>& items) {
    while (!accept_symbol(closing)) {
      items.push_back(parse_expression());
      if (closing == "}") {
        expect_symbol(":");
        items.push_back(parse_expression());
      }
      if (token_.text != closing && !accept_symbol(",")) throw_unexpected_token("',' or " + quote(closing));
    }
  }

  Node parse_call(std::size_t begin, const Token& name, std::vector<Node> operands) {
    const auto builtins = get_builtins();
    const auto builtin = std::ranges::find(builtins, name.text, &Builtin::name);
    if (builtin == builtins.end()) {
      const auto names = builtins | std::views::transform(&Builtin::name) | std::ranges::to<std::vector<std::string>>();
      const std::string equivalent = suggest_equivalent(name.text);
      throw SyntaxError{name.begin, name.end, "unknown function " + quote(name.text),
                        equivalent.empty() ? suggest_choice(name.text, names) : equivalent};
    }
    parse_items_until(")", operands);
    const bool binds_variable = builtin->op >= Op::map;
    if (operands.size() < builtin->min_operands || operands.size() > builtin->max_operands ||
        (binds_variable && operands[1].op != Op::name)) {
      throw SyntaxError{name.begin, name.end, "wrong arguments for " + quote(name.text),
                        std::format("write `{}`", builtin->usage)};
    }
    const std::string variable = binds_variable ? operands[1].name : "";
    if (binds_variable) operands.erase(operands.begin() + 1);
    Node node = finish_node(builtin->op, begin, name, std::move(operands));
    node.name = variable;
    if (node.op == Op::matches && node.operands[1].value.is_string()) compile_pattern(node);
    return node;
  }

  void compile_pattern(Node& node) {
    const Node& pattern = node.operands[1];
    node.pattern = std::make_shared<const RE2>(pattern.value.text(), RE2::Quiet);
    if (node.pattern->ok()) return;
    diagnostics_.report_error(pattern.range,
                              "this is not a pattern: " + truncate_with_ellipsis(node.pattern->error(), 100),
                              "patterns are RE2's, which has no look-around or back-references");
  }

  Node parse_primary() {
    const Token first = token_;
    if (first.kind == Token::Kind::literal) return make_constant(consume_token().value, get_token_range(first));
    if (first.kind == Token::Kind::identifier) return parse_identifier();
    if (accept_symbol("(")) {
      Node inner = parse_expression();
      expect_symbol(")");
      return inner;
    }
    if (!accept_symbol("[") && !accept_symbol("{")) throw_unexpected_token("a value");
    std::vector<Node> items;
    parse_items_until(first.text == "[" ? "]" : "}", items);
    if (first.text == "{") check_keys(items, first);
    return finish_node(first.text == "[" ? Op::list : Op::object, first.begin, first, std::move(items));
  }

  void check_keys(const std::vector<Node>& items, const Token& brace) const {
    std::set<std::string_view> keys;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      const Json& key = items[i].value;
      if (!items[i].is_constant || (key.is_string() && keys.insert(key.as_string()).second)) continue;
      throw SyntaxError{brace.begin, consumed_end_, "the keys of an object must be strings, each different"};
    }
  }

  Node parse_identifier() {
    const Token name = consume_token();
    if (name.text == "null") return make_constant(nullptr, get_token_range(name));
    if (name.text == "true" || name.text == "false") return make_constant(name.text == "true", get_token_range(name));
    if (name.text == "not") throw SyntaxError{name.begin, name.end, "there is no 'not'", suggest_equivalent(name.text)};
    if (accept_symbol("(")) return parse_call(name.begin, name, {});
    if (name.text == "steps") return parse_qualified_name(Op::step, name);
    if (name.text == "errors") return parse_qualified_name(Op::error, name);
    if (name.text == "env") return parse_qualified_name(Op::variable, name);
    if (name.text == "secrets") return parse_qualified_name(Op::secret, name);
    Node node = finish_node(Op::name, name.begin, name);
    node.name = name.text;
    return node;
  }

  /// `ROOT.NAME` or `ROOT['NAME']`. The name is fixed, as edges and secrets must be known before a run.
  Node parse_qualified_name(Op op, const Token& root) {
    const bool is_dotted = accept_symbol(".");
    if (is_dotted ? token_.kind != Token::Kind::identifier : !accept_symbol("[") || !token_.value.is_string()) {
      throw SyntaxError{root.begin, root.end, quote(root.text) + " must be followed by a fixed name",
                        std::format("write `{}.NAME`", root.text)};
    }
    const bool is_step = op == Op::step || op == Op::error;
    if (is_dotted && is_step) extend_over_hyphens();
    const Token name = consume_token();
    if (!is_dotted) expect_symbol("]");
    Node node = finish_node(op, root.begin, name);
    node.name = is_dotted ? name.text : name.value.as_string();
    if (is_step) node.step = steps_.resolve_step(node.name, node.focus);
    if (is_step && node.step == nullptr) node.op = Op::invalid;
    return node;
  }

  /// In `steps.a-b`, the name is the longest prefix that names a step; the rest is a subtraction.
  void extend_over_hyphens() {
    const std::string_view rest = text_.substr(token_.begin, max_name_bytes + 1);
    const auto continues = [](char c) { return is_identifier_character(c) || c == '-'; };
    const std::string_view longest(rest.begin(), std::ranges::find_if_not(rest, continues));
    if (longest.size() <= token_.text.size()) return;
    std::string_view name = longest;
    while (!steps_.has_step(name) && name.size() > token_.text.size()) name = name.substr(0, name.rfind('-'));
    token_.text = steps_.has_step(name) ? name : longest;
    token_.end = token_.begin + token_.text.size();
  }

  std::string_view text_;
  ScalarSourceMap map_;
  StepResolver& steps_;
  DiagnosticCollector& diagnostics_;
  std::size_t& token_count_;
  Token token_;
  std::size_t consumed_end_ = 0;  ///< where the token before `token_` ends
  int depth_ = 0;
};

}  // namespace

Node Parser::parse_template(const Element& scalar, StepResolver& steps) {
  return make_node(Op::text, scalar.range,
                   ScalarParser(scalar, steps, diagnostics_, token_count_).parse_template_parts());
}

Node Parser::parse_bare(const Element& scalar, StepResolver& steps) {
  return ScalarParser(scalar, steps, diagnostics_, token_count_).parse_bare();
}

}  // namespace stepwell::workflows
