"""The CPU time to compile a program with 20 annotated tools, and the cost of a call, beside Boost.Describe."""

import os
import subprocess

from harness import BENCH_DIRECTORY, BIN, make_temp_directory, time_process

TOOL_COUNT = 20
REPEAT_COUNT = 3

# Each tool has its own result type, so that no two share their generated code. `@` is its index.
ANNOTATED_TOOL = """
struct Receipt@ {
  [[=stepwell::description("The reference")]] std::string id;
  std::int64_t cents;
  std::optional<std::string> note;
};
[[=stepwell::tool("Refund an order", stepwell::Effect::idempotent)]]
Receipt@ refund@(const std::string& order_id, [[=stepwell::minimum(1)]] std::int64_t cents, stepwell::Call& call) {
  return {order_id, cents, call.idempotency_key()};
}
"""
ANNOTATED_REGISTRATION = "tools.add<^^refund@>();"

DESCRIBED_TOOL = """
struct Refund@ {
  std::string order_id;
  std::int64_t cents;
};
BOOST_DESCRIBE_STRUCT(Refund@, (), (order_id, cents))
inline void describe_fields(stepwell::Fields<Refund@>& fields) { fields(&Refund@::cents).minimum(1); }
struct Receipt@ {
  std::string id;
  std::int64_t cents;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Receipt@, (), (id, cents, note))
inline void describe_fields(stepwell::Fields<Receipt@>& fields) { fields(&Receipt@::id).description("The reference"); }
Receipt@ refund@(const Refund@& refund, stepwell::Call& call) {
  return {refund.order_id, refund.cents, call.idempotency_key()};
}
"""
DESCRIBED_REGISTRATION = 'tools.add({"refund@", "Refund an order", stepwell::Effect::idempotent}, refund@);'


def generate_program(header: str, tool: str, registration: str, tool_count: int) -> str:
    def repeat_text(text: str) -> str:
        return "\n".join(text.replace("@", str(index)) for index in range(tool_count))

    return f"""#include <stepwell/{header}>
{repeat_text(tool)}
int main(int argc, char** argv) {{
  stepwell::Tools tools;
{repeat_text(registration)}
  return stepwell::main(argc, argv, std::move(tools));
}}
"""


def measure_compile_seconds(source: str, options: list[str]) -> float:
    """Returns the least CPU time in which the compiler turns `source` into an object file."""
    includes = [f"-I{directory}" for directory in BENCH_DIRECTORY.parent.glob("*/include")]
    with make_temp_directory() as directory:
        (directory / "main.cpp").write_text(source)
        command = [os.environ.get("CXX", "g++"), *options, *includes, "-c", "main.cpp"]
        return min(time_process(command, directory).cpu_seconds for _ in range(REPEAT_COUNT))


def main() -> None:
    forms = [
        ("reflection", "reflection.hpp", ANNOTATED_TOOL, ANNOTATED_REGISTRATION, ["-std=c++26", "-freflection"]),
        ("Boost.Describe", "stepwell.hpp", DESCRIBED_TOOL, DESCRIBED_REGISTRATION, ["-std=c++23"]),
    ]
    for label, header, tool, registration, options in forms:
        for tool_count, level in (0, "-O0"), (TOOL_COUNT, "-O0"), (TOOL_COUNT, "-O2"):
            seconds = measure_compile_seconds(
                generate_program(header, tool, registration, tool_count), [*options, level]
            )
            print(f"Compiling {tool_count} tools with {label} at {level}: {seconds:.1f} s", flush=True)
    subprocess.run([BIN / "bench_reflection"], check=True)


if __name__ == "__main__":
    main()
