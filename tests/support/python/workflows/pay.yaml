# Appends its effects to `ledger`. A payment blocks while the file `hold` exists.
input: {order: string, approve: {type: boolean, default: false}}
tools:
  pay:
    description: Pay for an order
    input: {order: string}
    command: [sh, -c, 'echo "paid $ORDER" >> ledger; while test -e hold; do sleep 0.02; done; echo "receipt $ORDER"']
    env: {ORDER: "${{ args.order }}"}
    key: ${{ args.order }}
    approve: input.approve
    undo: {tool: refund}
  refund:
    description: Give the money back
    input: {order: string}
    command: [sh, -c, 'echo "refunded $ORDER" >> ledger']
    env: {ORDER: "${{ args.order }}"}
steps:
  charge:
    tool: pay
    with: {order: "${{ input.order }}"}
result: ${{ steps.charge }}
