# Many runs ask for the same few refunds.
input: {n: integer}
tools:
  refund:
    input: {order: integer}
    output: any
    key: ${{ args.order }}
    http: {url: "${{ env.LEDGER }}/refund"}
steps:
  refund: {tool: refund, with: {order: "${{ input.n % 3 }}"}}
result: ${{ steps.refund }}
