#include "testing/model_recorder.hpp"

#include <stepwell/models/providers.hpp>
#include <stepwell/workflows/compile.hpp>

namespace stepwell::testing {

class ModelRecorder::RecordingModel final : public models::Model {
 public:
  RecordingModel(ModelRecorder& recorder, std::string name, std::shared_ptr<Model> inner)
      : recorder_(recorder), name_(std::move(name)), inner_(std::move(inner)) {}

  Task<models::AttemptResult> attempt(const models::Request& request, std::stop_token stop) override {
    recorder_.requests_.push_back(ModelRequest::copy_from(request, name_));
    ++recorder_.running_count_;
    const std::shared_ptr<void> running_guard(nullptr, [this](void*) {
      --recorder_.running_count_;
      recorder_.on_idle_();
    });
    co_return co_await inner_->attempt(request, std::move(stop));
  }

 private:
  ModelRecorder& recorder_;
  std::string name_;
  std::shared_ptr<Model> inner_;
};

void ModelRecorder::set_script(const std::string& yaml, const std::string& model) {
  const std::string name = model.empty() ? "of set_script" : "of " + model;
  scripts_[model] = models::make_scripted_model(workflows::read_data(yaml, "script"), name);
}

std::shared_ptr<models::Model> ModelRecorder::find_scripted_model(const std::string& model) const {
  auto found = scripts_.find(model);
  if (found == scripts_.end()) found = scripts_.find("");
  return found == scripts_.end() ? nullptr : found->second;
}

std::shared_ptr<models::Model> ModelRecorder::wrap_model(const std::string& name,
                                                         std::shared_ptr<models::Model> model) {
  return std::make_shared<RecordingModel>(*this, name, std::move(model));
}

}  // namespace stepwell::testing
