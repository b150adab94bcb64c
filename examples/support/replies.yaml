triage:
  # The first answer leaves the order id out, so a check rejects it.
  - answer: {summary: Charged twice for a kettle, category: billing, severity: 5}
  - answer: {summary: Charged twice for a kettle, category: billing, severity: 5, order_id: A7}
settle:
  - calls: [{tool: lookup_order, args: {order_id: A7}}]
  - calls: [{tool: refund, args: {order_id: A7}}]
  - answer: {refunded: true}
