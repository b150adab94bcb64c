input: {n: integer}
tools:
  fetch: {effect: none, input: {n: integer}, output: any, http: {method: POST, url: "${{ env.LEDGER }}/fetch"}}
steps:
  fetch: {tool: fetch, with: {n: "${{ input.n }}"}}
