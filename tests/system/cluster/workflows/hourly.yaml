input: {n: integer}
tools:
  fetch: {effect: none, rate: 1/h, input: {n: integer}, output: any, http: {method: POST, url: "${{ env.LEDGER }}/fetch"}}
steps:
  fetch: {tool: fetch, with: {n: "${{ input.n }}"}}
