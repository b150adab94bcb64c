# Pays a batch of invoices. One over 1,000.00 waits for approval, and none is ever paid twice.
#
#   stepwell run examples/invoices/workflow.yaml --each examples/invoices/rows.jsonl --id june
name: invoices

# A script, not a model: it files every invoice under "supplies". Pass --model for a real one.
model: script:replies.yaml

input:
  number: string
  supplier: string
  text: string
  cents: {type: integer, minimum: 1}

tools:
  pay:
    description: Pay an invoice
    input: {number: string, supplier: string, cents: integer, account: string}
    command: [tee, -a, ledger.txt]
    key: ${{ args.supplier }}/${{ args.number }}
    approve: args.cents > 100000

steps:
  file:
    instructions: Choose the account that this invoice belongs to.
    prompt: ${{ input.text }}
    output:
      account: {enum: [supplies, travel, software, other]}
  payment:
    tool: pay
    with:
      number: ${{ input.number }}
      supplier: ${{ input.supplier }}
      cents: ${{ input.cents }}
      account: ${{ steps.file.account }}

result:
  number: ${{ input.number }}
  account: ${{ steps.file.account }}
