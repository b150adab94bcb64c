# One call with an effect. It needs approval, or with `input.doubt` exits with status 1, which leaves it in doubt.
name: pay
input:
  account: {type: integer, default: 1}
  memo: {type: string, default: Rent}
  doubt: {type: boolean, default: false}
tools:
  transfer:
    description: Send money
    input: {account: integer, memo: string}
    command: [sh, -c, 'cat; [ "$DOUBT" = false ] || [ -e "$MEMO" ] || { touch "$MEMO"; echo "Connection lost." >&2; exit 1; }']
    env: {DOUBT: "${{ input.doubt }}", MEMO: "${{ args.memo }}"}
    approve: "!input.doubt"
steps:
  send:
    tool: transfer
    with: {account: "${{ input.account }}", memo: "${{ input.memo }}"}
