"""The agent workflow that the telemetry and eval suites run."""

SHOP_WORKFLOW = """
name: shop
version: "7"
model: script:replies.json
providers:
  script: {prices: {replies.json: {input: 1000, output: 2000}}}
input: {order: string}
tools:
  lookup:
    description: Look an order up
    input: {order: string, depth: {type: integer, default: 1}}
    output: {cents: integer}
    command: [sh, -c, 'echo lookup >> reads.txt; echo "{\\"cents\\": 4242}"']
    effect: none
  refund:
    description: Refund an order
    input: {order: string, cents: integer}
    command: [sh, -c, 'echo refund >> ledger.txt; echo refunded-in-full']
    key: ${{ args.order }}
    approve: args.cents > 5000
steps:
  settle:
    instructions: Settle the order politely.
    prompt: ${{ input.order }}
    tools: [lookup, refund]
    output: {order: string, refunded: boolean}
result: ${{ steps.settle }}
"""


def make_replies(cents=4242, order="ORDER-A7"):
    """A lookup, a refund, an answer that violates its schema, and a valid answer."""
    script = [
        {"calls": [{"tool": "lookup", "args": {"order": order}}]},
        {"text": "Charged twice.", "calls": [{"tool": "refund", "args": {"order": order, "cents": cents}}]},
        {"answer": {"order": order, "refunded": "maybe"}},
        {"answer": {"order": order, "refunded": True}},
    ]
    return [reply | {"tokens": {"input": 100, "output": 10}} for reply in script]


RUN_SHOP = ("run", "shop.yaml", "--set", "order=ORDER-A7")
