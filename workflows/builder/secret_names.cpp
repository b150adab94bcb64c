#include "builder/secret_names.hpp"

#include <ranges>
#include <set>

#include "expression/ast.hpp"

namespace stepwell::workflows {
namespace {

std::vector<std::string> collect_secret_names(std::vector<Expression> expressions,
                                              const std::map<std::string, Expression>& named) {
  expressions.append_range(std::views::values(named));
  std::set<std::string> names;
  for (const Expression& expression : expressions) {
    if (!expression) continue;
    any_of_nodes(*expression.get_root(), [&](const Node& node) {
      if (node.op == Op::secret) names.insert(node.name);
      return false;
    });
  }
  return {std::from_range, names};
}

}  // namespace

std::vector<std::string> list_secret_names(const Command& command) {
  std::vector<Expression> expressions = command.arguments;
  expressions.push_back(command.cwd);
  return collect_secret_names(std::move(expressions), command.env);
}

std::vector<std::string> list_secret_names(const Http& http) {
  std::vector<Expression> expressions{http.body};
  expressions.append_range(http.url | std::views::transform(&UrlPart::text));
  return collect_secret_names(std::move(expressions), http.headers);
}

std::vector<std::string> list_secret_names(const McpServer& server) {
  return server.command ? list_secret_names(*server.command) : collect_secret_names({server.url}, server.headers);
}

std::vector<std::string> list_secret_names(const Provider& provider) {
  return collect_secret_names({provider.base_url}, provider.headers);
}

}  // namespace stepwell::workflows
