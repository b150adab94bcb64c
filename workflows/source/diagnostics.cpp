#include "source/diagnostics.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {
namespace {

/// The maximum length of an excerpt on each side of the error.
constexpr std::size_t excerpt_bytes = 100;
constexpr std::size_t max_listed_choices = 12;

std::string escape_for_display(std::string_view text) {
  std::string escaped = escape_control_characters(text);
  std::ranges::replace(escaped, '\t', ' ');
  return escaped;
}

std::string format_excerpt(SourceRange range, int line_number) {
  const std::string_view line = range.get_line();
  const std::string_view before = line.substr(0, range.begin - range.get_line_start());
  const std::string_view after = line.substr(before.size());
  const std::size_t omitted_bytes =
      before.size() > excerpt_bytes ? truncate_utf8(before, before.size() - excerpt_bytes).size() : 0;
  const std::string left = (omitted_bytes > 0 ? "…" : "") + escape_for_display(before.substr(omitted_bytes));
  const std::size_t underline_width =
      count_characters(escape_for_display(truncate_utf8(after, std::min(range.get_text().size(), excerpt_bytes))));
  const std::string number = std::to_string(line_number);
  return std::format("  {} | {}{}\n  {:{}} | {}^{}", number, left,
                     escape_for_display(truncate_with_ellipsis(after, excerpt_bytes)), "", number.size(),
                     std::string(count_characters(left), ' '),
                     std::string(std::max<std::size_t>(underline_width, 1) - 1, '~'));
}

std::string render_diagnostics(const std::vector<Diagnostic>& diagnostics) {
  return diagnostics | std::views::transform(&Diagnostic::render) | std::views::join_with('\n') |
         std::ranges::to<std::string>();
}

}  // namespace

Diagnostic make_diagnostic(SourceRange range, std::string message, std::string hint) {
  const int line = range.get_line_number();
  const std::size_t column = count_characters(range.get_line().substr(0, range.begin - range.get_line_start())) + 1;
  return {range.source->name,         line, static_cast<int>(column), std::move(message), std::move(hint),
          format_excerpt(range, line)};
}

std::string format_validation_error(const Fault& error) {
  return error.path.empty() ? error.message : error.path + ": " + error.message;
}

std::string suggest_choice(std::string_view name, std::span<const std::string> choices) {
  if (const auto closest = find_closest_match(name, choices)) return "did you mean " + quote(*closest) + "?";
  std::string list;
  for (const std::string& choice : choices.first(std::min(choices.size(), max_listed_choices))) {
    list += (list.empty() ? "choose from: " : ", ") + truncate_with_ellipsis(choice, 80);
  }
  return choices.size() > max_listed_choices ? list + ", …" : list;
}

std::vector<std::string> split_choices(std::string_view choices) {
  return choices | std::views::split('|') | std::ranges::to<std::vector<std::string>>();
}

std::string Diagnostic::render() const {
  std::string text = std::format("{}:{}:{}: error: {}", file, line, column, message);
  if (!excerpt.empty()) text += "\n" + excerpt;
  if (!hint.empty()) text += "\n  hint: " + hint;
  return escape_control_characters(text);
}

LoadError::LoadError(std::string code, std::vector<Diagnostic> diagnostics, std::string version)
    : Error(std::move(code), render_diagnostics(diagnostics)),
      diagnostics_(std::move(diagnostics)),
      version_(std::move(version)) {}

void DiagnosticCollector::report_error(SourceRange range, std::string message, std::string hint) {
  ++error_count_;
  if (is_muted || suppressed_.contains({range.source, range.begin})) return;
  if (!reported_.emplace(range.source->name, range.begin, message).second) return;
  if (diagnostics_.size() == max_diagnostics)
    throw_fatal_error(range, std::format("stopped after {} errors", max_diagnostics));
  diagnostics_.push_back(make_diagnostic(range, std::move(message), std::move(hint)));
}

void DiagnosticCollector::throw_fatal_error(SourceRange range, std::string message, std::string hint) {
  std::vector<Diagnostic> diagnostics = make_load_error().diagnostics();
  diagnostics.push_back(make_diagnostic(range, std::move(message), std::move(hint)));
  throw LoadError(code_, std::move(diagnostics), version);
}

void DiagnosticCollector::throw_if_any() {
  if (!diagnostics_.empty()) throw make_load_error();
}

LoadError DiagnosticCollector::make_load_error() {
  std::ranges::stable_sort(diagnostics_, [](const Diagnostic& a, const Diagnostic& b) {
    return std::tie(a.file, a.line, a.column) < std::tie(b.file, b.line, b.column);
  });
  return {code_, diagnostics_, version};
}

}  // namespace stepwell::workflows
