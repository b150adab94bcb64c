# The run in docs/inspector.png: a rejected answer, a failed attempt, a skipped step and an approval.
name: support
description: Sorts a support email, and refunds an order that was charged twice
model: script:support-replies.yaml

# Fictitious prices, so that the run has a cost.
providers:
  script:
    api: openai-chat
    base_url: http://127.0.0.1:1
    prices:
      support-replies.yaml: {input: 3, output: 15}

input:
  email: {type: string, description: What the customer wrote}

tools:
  lookup_order:
    description: Read an order and its charges
    input: {order_id: string}
    output: {item: string, charges: integer}
    effect: none
    # Every second attempt fails with a transient error.
    command:
      - sh
      - -c
      - |
        sleep 0.08
        rm "busy-$STEPWELL_IDEMPOTENCY_KEY" 2>/dev/null && exec echo '{"item": "Kettle", "charges": 2}'
        touch "busy-$STEPWELL_IDEMPOTENCY_KEY"
        echo 'The shop is busy.' >&2
        exit 75
  customer:
    description: Read a customer's record
    input: {email: string}
    output: {name: string, orders: integer}
    effect: none
    command: [sh, -c, 'sleep 0.15; echo ''{"name": "Ada Okafor", "orders": 14}''']
  refund:
    description: Refund one charge
    input: {order_id: string, cents: integer}
    command: [tee, -a, refunds.txt]
    approve: args.cents > 2000

steps:
  triage:
    instructions: Classify the support email. Take numbers only from the text.
    prompt: ${{ input.email }}
    output:
      category: {enum: [billing, access, bug, other]}
      order_id: string?
    checks:
      - that: output.category != 'billing' || output.order_id != null
        else: A billing ticket needs the order id from the email.
  account:
    tool: customer
    with: {email: "${{ input.email }}"}
  settle:
    instructions: Look the order up, and refund it if it was charged twice.
    prompt: ${{ steps.account.name }} asks about order ${{ steps.triage.order_id ?? 'none' }}.
    tools: [lookup_order, refund]
    output: {refunded: boolean}
  escalate:
    if: steps.triage.category == 'bug'
    ask: Who should look into this?
  reply:
    needs: [escalate?]
    repeat: {until: output.good, max: 3}
    steps:
      draft:
        prompt: Tell the customer. Refunded, ${{ steps.settle.refunded }}.
      review:
        prompt: ${{ steps.draft }}
        output: {good: boolean}
    result: {text: "${{ steps.draft }}", good: "${{ steps.review.good }}"}

result: ${{ steps.reply.text }}
