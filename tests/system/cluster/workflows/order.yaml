input: {n: integer}
tools:
  charge: {effect: idempotent, input: {n: integer}, output: any, http: {url: "${{ env.LEDGER }}/charge"}}
  ship: {effect: once, input: {n: integer}, output: any, http: {url: "${{ env.LEDGER }}/ship"}}
steps:
  charge: {tool: charge, with: {n: "${{ input.n }}"}}
  ship: {tool: ship, with: {n: "${{ input.n }}"}, needs: [charge]}
result: ${{ input.n }}
