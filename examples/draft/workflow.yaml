# One agent drafts and another reviews, until the draft is accepted or for at most three rounds.
#
#   stepwell run examples/draft/workflow.yaml --set topic="a late delivery"
name: draft

# A script, not a model: it returns fixed replies, whatever the topic. Pass --model for a real one.
model: script:replies.yaml

input:
  topic: string

steps:
  reply:
    repeat: {until: output.good, max: 3, on_max: keep}
    steps:
      draft:
        instructions: Write a two-sentence note to a customer. If there is an earlier draft, apply the notes.
        with:
          topic: ${{ input.topic }}
          earlier: ${{ previous }}
      critique:
        instructions: Judge this note. It is good only if it apologises and says what happens next.
        prompt: ${{ steps.draft }}
        output: {good: boolean, notes: string}
    result:
      text: ${{ steps.draft }}
      good: ${{ steps.critique.good }}
      notes: ${{ steps.critique.notes }}

result: ${{ steps.reply.text }}
