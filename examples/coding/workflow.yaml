# A coding agent with no C++: it reads and edits files through an MCP server, and runs the tests in a sandbox.
#
# It needs bubblewrap, python3 and `npm install -g @modelcontextprotocol/server-filesystem`. It edits project/ in
# place, so work on a copy of this directory:
#
#   stepwell run workflow.yaml --set task="Make the tests pass"
#
# That uses no model: replies.yaml is a script of fixed replies, which fixes this one bug whatever the task says. The
# server, the edit and the tests are real. Add `--model anthropic:claude-sonnet-4-5`, or any other, for a real model.
name: coding
model: script:replies.yaml

input:
  task: string

mcp:
  files:
    command: [mcp-server-filesystem, .]
    cwd: project
    # The server is trusted on which tools are read-only, and that an edit which it rejects has changed nothing.
    trust_hints: true

tools:
  files.edit_file:
    checks:
      - that: "!args.path.lower().contains('test_')"
        else: The tests define the expected behaviour. Change the code, not them.
  run_tests:
    description: Run the project's tests
    # What a model wrote runs here, so it gets no network and can write to no file of yours.
    command: [python3, -B, -m, unittest]
    cwd: project
    sandbox: true
    effect: none
    timeout: 2m

steps:
  mend:
    instructions: >
      You maintain a small Python project. Paths are relative to its directory, which is ".".
      Run the tests, read the code, and make the smallest change that does the task.
    prompt: ${{ input.task }}
    tools: [files.list_directory, files.read_text_file, files.edit_file, run_tests]
    output:
      summary: {type: string, description: What was wrong and what you changed}
      changed: string[]
    # No answer is accepted while the tests fail.
    checks:
      - {tool: run_tests, with: {}}
    limits: {turns: 20}

result: ${{ steps.mend }}
