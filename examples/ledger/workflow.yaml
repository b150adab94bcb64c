# Moves money in the application's own database, ledger.db, exactly once. The tool is in main.cpp.
#
#   KILL_AT=after_commit build/bin/ledger run examples/ledger/workflow.yaml --id rent   # or before_commit
#   build/bin/ledger resume rent
#   sqlite3 ledger.db 'SELECT * FROM accounts; SELECT * FROM transfers'
name: ledger

input:
  cents: {type: integer, default: 7000}

tools:
  # The table keeps its keys for good, so the call may be repeated however late the run is resumed.
  transfer: {key_ttl: 3650d}

steps:
  pay:
    tool: transfer
    with: {from: ann, to: bob, cents: "${{ input.cents }}"}

result: ${{ steps.pay }}
