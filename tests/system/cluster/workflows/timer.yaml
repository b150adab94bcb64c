# The timer is too far off for the run to stay in a worker's memory.
input: {n: integer}
tools:
  remind: {input: {n: integer}, output: any, http: {url: "${{ env.LEDGER }}/remind"}}
steps:
  pause: {sleep: 11s}
  remind: {tool: remind, with: {n: "${{ input.n }}"}, needs: [pause]}
