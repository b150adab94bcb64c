model: mock:mock
providers:
  mock: {api: openai-chat, base_url: "${{ env.MOCK_URL }}/v1", stream: false}
input: {message: string}
steps:
  reply:
    prompt: ${{ input.message }}
    session: true
result: ${{ steps.reply }}
