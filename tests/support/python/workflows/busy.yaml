# Needs file descriptors for a model, an HTTP tool and a command. None of them is retried.
model: mock:mock
providers:
  mock: {api: openai-chat, base_url: "${{ env.MOCK_URL }}/v1", stream: false, attempts: 1}
tools:
  post:
    description: Send a request
    http: {url: "${{ env.MOCK_URL }}/effect"}
    attempts: 1
  note:
    description: Add a line to the ledger
    command: [sh, -c, 'echo "$STEPWELL_RUN_ID" >> ledger']
    attempts: 1
steps:
  think: {prompt: Hello}
  send: {tool: post}
  write: {tool: note}
