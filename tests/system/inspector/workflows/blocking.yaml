# The step `poll` blocks until the test writes `input.file`, and fails unless that file contains "success".
name: blocking
input: {file: string}
tools:
  wait_for_file:
    description: Wait for a file
    input: {file: string}
    effect: none
    timeout: 5m
    command: [sh, -c, 'until [ -s "$FILE" ]; do sleep 0.05; done; cat "$FILE"; grep -q success "$FILE"']
    env: {FILE: "${{ args.file }}"}
steps:
  before: {result: 1}
  poll: {needs: [before], tool: wait_for_file, with: {file: "${{ input.file }}"}}
  after: {needs: [poll], result: 2}
