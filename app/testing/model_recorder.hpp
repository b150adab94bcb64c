#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/engine/providers.hpp>

namespace stepwell::testing {

/// Holds the scripts, and records each request to a model. Not thread-safe.
class ModelRecorder {
 public:
  /// `on_idle` is called when an attempt ends.
  explicit ModelRecorder(std::function<void()> on_idle) : on_idle_(std::move(on_idle)) {}

  /// An empty `model` sets the default script.
  void set_script(const std::string& yaml, const std::string& model);
  /// Returns null if `model` has no script and there is no default.
  std::shared_ptr<models::Model> find_scripted_model(const std::string& model) const;
  /// For `EngineOptions::wrap_model`.
  std::shared_ptr<models::Model> wrap_model(const std::string& name, std::shared_ptr<models::Model> model);

  bool is_model_running() const { return running_count_ > 0; }
  const std::vector<ModelRequest>& get_requests() const { return requests_; }

 private:
  class RecordingModel;

  std::function<void()> on_idle_;
  std::map<std::string, std::shared_ptr<models::Model>> scripts_;
  std::vector<ModelRequest> requests_;
  std::size_t running_count_ = 0;
};

}  // namespace stepwell::testing
