model: ledger:any
providers:
  ledger: {api: openai-chat, base_url: "${{ env.LEDGER }}", stream: false}
input: {n: integer}
steps:
  reply: {prompt: "Message ${{ input.n }}", session: true}
