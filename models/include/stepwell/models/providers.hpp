#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <stepwell/models/model.hpp>

namespace stepwell::models {

/// The connection settings of a provider. For a built-in `name`, empty members come from its defaults and the
/// environment.
struct Endpoint {
  std::string name;
  std::string api;  ///< `openai-chat`, `openai-responses`, `anthropic` or `gemini`
  std::string base_url;
  std::string key_env;
  std::optional<bool> stream;  ///< by default, only if `Request::on_text` is set or the provider requires it
  std::vector<std::pair<std::string, std::string>> headers;
};

/// Returns the names of the built-in providers, without `script`. Thread-safe.
std::vector<std::string> list_built_in_providers();

/// Returns the environment variables from which built-in providers read API keys. Thread-safe.
std::vector<std::string> list_key_variables();

/// Creates models that share one connection pool. Not thread-safe: use it and them only on `executor`, which must be a
/// strand or single-threaded.
class ModelFactory {
 public:
  explicit ModelFactory(Executor executor);
  ~ModelFactory();

  /// Returns the model named `model` at `endpoint`. Reads the API key from the environment and sends nothing, so it is
  /// cheap. Throws `missing_key`, `unknown_provider` or `invalid_provider`.
  std::shared_ptr<Model> connect(const Endpoint& endpoint, const std::string& model);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Returns a model with the fixed replies in `script` (see docs/models.md). It is stateless, so a resumed run gets the
/// same replies. Throws `invalid_script`, with `name` in the message. Thread-safe.
std::shared_ptr<Model> make_scripted_model(const Json& script, const std::string& name);

}  // namespace stepwell::models
