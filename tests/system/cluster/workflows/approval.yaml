input: {n: integer}
tools:
  ship: {input: {n: integer}, output: any, approve: true, http: {url: "${{ env.LEDGER }}/ship"}}
steps:
  ship: {tool: ship, with: {n: "${{ input.n }}"}}
