# The agent of the benchmarks. Its tool is in agent.cpp, and mock.cpp is its model.
name: agent
model: mock:mock

providers:
  mock: {api: openai-chat, base_url: "${{ env.MOCK_URL }}"}

input:
  n: integer

steps:
  read:
    prompt: Read every page.
    tools: [fetch]
    output: {total: integer}
    limits: {turns: 10000}

result: ${{ steps.read }}
