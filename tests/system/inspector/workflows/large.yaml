# Each item produces five events.
name: large
model: script:large-replies.yaml
input: {items: "integer[]"}
steps:
  each:
    for_each: input.items
    concurrency: 64
    instructions: Say something.
    prompt: This is number ${{ item }}.
  total:
    result: ${{ size(steps.each) }}
result: ${{ steps.total }}
