# A payment for the finance role. While there is a file `unreliable`, each attempt pays and is then in doubt.
tools:
  transfer:
    description: Send money
    input: {cents: integer}
    command: [sh, -c, 'echo "paid $CENTS" >> ledger; test ! -e unreliable']
    env: {CENTS: "${{ args.cents }}"}
    roles: [finance]
    approve: true
    checks: [{that: args.cents > 0}]
    undo: {tool: reverse}
  reverse:
    description: Take the money back
    input: {cents: integer}
    command: [sh, -c, 'echo reversed >> ledger']
steps:
  send: {tool: transfer, with: {cents: 100}}
