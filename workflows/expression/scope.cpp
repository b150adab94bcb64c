#include <algorithm>

#include <stepwell/workflows/expression.hpp>

namespace stepwell::workflows {

Scope& Scope::bind(std::string name, Json value) {
  if (const auto found = std::ranges::find(roots_, name, &Json::Member::key); found != roots_.end()) {
    found->value = std::move(value);
  } else {
    roots_.push_back({std::move(name), std::move(value)});
  }
  return *this;
}

void Scope::bind_step_result(std::string step, Json output, Json error) {
  steps_[std::move(step)] = {std::move(output), std::move(error)};
}

const Json* Scope::find(std::string_view name) const {
  if (const auto found = std::ranges::find(roots_, name, &Json::Member::key); found != roots_.end())
    return &found->value;
  return parent_ != nullptr ? parent_->find(name) : nullptr;
}

const Scope::StepResult* Scope::find_step(const std::string& name) const {
  if (const auto found = steps_.find(name); found != steps_.end()) return &found->second;
  return parent_ != nullptr ? parent_->find_step(name) : nullptr;
}

}  // namespace stepwell::workflows
