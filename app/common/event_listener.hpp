#pragma once

#include <functional>
#include <utility>

#include <stepwell/engine/engine.hpp>

namespace stepwell::app {

/// Extends `callback`, a member of `EngineOptions`, to call `listener` after the existing listeners.
template <class... Args, class Listener>
void add_listener(std::function<void(Args...)>& callback, Listener listener) {
  callback = [previous = std::move(callback), listener = std::move(listener)](Args... args) {
    if (previous) previous(args...);
    listener(args...);
  };
}

/// Extends `options.on_event` to call `listener` after the existing listeners.
template <class Listener>
void add_event_listener(EngineOptions& options, Listener listener) {
  add_listener(options.on_event, std::move(listener));
}

}  // namespace stepwell::app
