triage:
  - {answer: {category: billing}, tokens: {input: 412, output: 18}, delay: 180ms}
  - {answer: {category: billing, order_id: A7}, tokens: {input: 468, output: 24}, delay: 140ms}
settle:
  - {calls: [{tool: lookup_order, args: {order_id: A7}}], tokens: {input: 655, output: 21}, delay: 160ms}
  - text: The kettle was charged twice, so I will refund one charge.
    calls: [{tool: refund, args: {order_id: A7, cents: 4900}}]
    tokens: {input: 731, output: 44}
    delay: 220ms
  - {answer: {refunded: true}, tokens: {input: 802, output: 12}}
reply/round0/draft: [We refunded you.]
reply/round0/review: [{answer: {good: false}}]
reply/round1/draft: [We are sorry that we charged you twice. The second charge is on its way back.]
reply/round1/review: [{answer: {good: true}}]
