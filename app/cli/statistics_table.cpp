
#include "cli/statistics_table.hpp"

#include <format>

#include <stepwell/base/time.hpp>

#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

using Cells = std::vector<std::string>;

std::string format_name_cell(const Json& name) { return name == "" ? "-" : truncate_to_line(name.text(), 60); }

std::string format_duration_cell(const Json& ms) { return ms.is_null() ? "-" : format_duration(Duration(ms.as_int())); }

std::string format_percent_cell(const Json& fraction) { return std::format("{:.1f}%", 100 * fraction.as_number()); }

Cells append_usage_cells(Cells cells, const Json& usage) {
  const double cost = usage["cost"].as_number();
  cells.insert(cells.end(), {usage["input_tokens"].text(), usage["output_tokens"].text(),
                             cost == 0 ? "-" : std::format("{:.4f}", cost)});
  return cells;
}

Cells make_run_cells(const Json& row) {
  return append_usage_cells({row["runs"].text(), row["succeeded"].text(), row["failed"].text(), row["cancelled"].text(),
                             format_duration_cell(row["ms"]["p50"]), format_duration_cell(row["ms"]["p95"])},
                            row["usage"]);
}

Cells make_retry_cells(const Json& row) {
  const Json& fraction = row["retry_share"];
  return {format_percent_cell(fraction["any"]), format_percent_cell(fraction["parse"]),
          format_percent_cell(fraction["schema"]), format_percent_cell(fraction["checks"])};
}

Cells make_attempt_cells(const Json& row) {
  const Json& outcomes = row["outcomes"];
  const std::int64_t completed_count =
      outcomes["reply"].int_or(0) + outcomes["result"].int_or(0) + outcomes["refusal"].int_or(0);
  return {row["attempts"].text(), std::to_string(row["attempts"].as_int() - completed_count),
          format_duration_cell(row["ms"]["p50"]), format_duration_cell(row["ms"]["p95"])};
}

/// The first member of each of `rows` is its name.
void print_section(std::string heading, Cells columns, const Json& rows, Cells (*make_cells)(const Json&)) {
  if (rows.size() == 0) return;
  columns.insert(columns.begin(), std::move(heading));
  std::vector<Cells> table{std::move(columns)};
  for (const Json& row : rows.items()) {
    Cells& cells = table.emplace_back(make_cells(row));
    cells.insert(cells.begin(), format_name_cell(row.members().front().value));
  }
  print_stdout("");
  print_table(table);
}

}  // namespace

void print_statistics(const Json& statistics) {
  const Json& total = statistics["total"];
  std::string errors;
  for (const auto& [code, count] : total["errors"].members())
    errors += std::format("{}{} {}", errors.empty() ? " (" : ", ", count.text(), code);
  print_stdout(std::format("Runs: {} succeeded, {} failed{}, {} cancelled, {} unfinished", total["succeeded"].text(),
                           total["failed"].text(), errors.empty() ? "" : errors + ')', total["cancelled"].text(),
                           total["unfinished"].text()));

  const Cells run_columns{"RUNS", "SUCCEEDED", "FAILED", "CANCELLED", "P50", "P95", "TOKENS IN", "OUT", "COST"};
  print_section("WORKFLOW", run_columns, statistics["workflows"], make_run_cells);
  const Json& tenants = statistics["tenants"];
  if (tenants.size() > 1 || tenants[0]["tenant"] != "") print_section("TENANT", run_columns, tenants, make_run_cells);
  print_section("MODEL", {"REQUESTS", "FAILED", "P50", "P95", "TOKENS IN", "OUT", "COST"}, statistics["models"],
                [](const Json& row) { return append_usage_cells(make_attempt_cells(row), row["usage"]); });
  print_section("TOOL", {"ATTEMPTS", "FAILED", "P50", "P95"}, statistics["tools"], make_attempt_cells);
  print_section("WORKFLOW", {"NEEDED A RETRY", "PARSE", "SCHEMA", "CHECKS"}, statistics["workflows"], make_retry_cells);
  print_section("WORKFLOW", {"FIELD", "FAILURES"}, statistics["fields"],
                [](const Json& row) { return Cells{format_name_cell(row["field"]), row["failures"].text()}; });
}

}  // namespace stepwell::app
