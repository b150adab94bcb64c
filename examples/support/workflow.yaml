# Classifies a support email, and refunds an order that was charged twice. Its tools are in main.cpp.
#
#   build/bin/support run examples/support/workflow.yaml --input examples/support/input.json
name: support

# A script, not a model: it returns fixed replies, whatever the email says. Pass --model for a real one.
model: script:replies.yaml

types:
  Ticket:
    summary: {type: string, minLength: 5, description: The problem in one line}
    category: {enum: [billing, access, bug, other]}
    severity: {type: integer, minimum: 1, maximum: 5}
    order_id: string?

input:
  email: string

tools:
  refund:
    key: ${{ args.order_id }}       # one refund for an order, in any number of runs
    reconcile: {tool: find_refund}  # after a crash, ask the bank what it did

steps:
  triage:
    instructions: Classify the support email. Take numbers only from the text.
    prompt: ${{ input.email }}
    output: Ticket
    checks:
      - that: output.category != 'billing' || output.order_id != null
        else: A billing ticket needs the order id from the email.
      - {if: output.severity == 5, tool: someone_on_call}
  settle:
    if: steps.triage.category == 'billing'
    instructions: Look the order up, and refund it if it was charged twice. Then say whether you refunded it.
    with:
      ticket: ${{ steps.triage }}
    tools: [lookup_order, refund]
    require: [lookup_order]
    output: {refunded: boolean}
    limits: {turns: 6}

result:
  ticket: ${{ steps.triage }}
  refunded: ${{ steps.settle.refunded ?? false }}
