// Embeds the engine, runs the workflow that it is given, and prints the result. It has a listener of its own, and a C++
// tool that yields its call's traceparent.
#include <iostream>

#include <stepwell/stepwell.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  stepwell::Tools tools;
  tools.add({"where", "Say where in the trace this is", stepwell::Effect::none},
            [](stepwell::Call& call) { return call.traceparent(); });
  int events = 0;
  stepwell::EngineOptions options;
  options.on_event = [&events](const stepwell::RunInfo&, const stepwell::Event&) { ++events; };

  const stepwell::Tracing tracing(options);
  stepwell::Engine engine(std::move(tools), options);
  const stepwell::RunState state = engine.run(engine.load(argv[1]), stepwell::Json());
  std::cout << state.result.with("events", events) << '\n';
}
