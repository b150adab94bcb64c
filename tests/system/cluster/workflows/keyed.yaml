model: keyed:any
providers:
  keyed: {api: openai-chat, base_url: "${{ env.LEDGER }}", key_env: TEST_MODEL_KEY, stream: false}
input: {n: integer}
steps:
  reply: {prompt: "Message ${{ input.n }}"}
