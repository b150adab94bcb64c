input: {n: integer}
tools:
  fetch: {effect: none, concurrency: 2, input: {n: integer}, output: any, http: {method: POST, url: "${{ env.LEDGER }}/fetch"}}
steps:
  fetch: {tool: fetch, with: {n: "${{ input.n }}"}}
