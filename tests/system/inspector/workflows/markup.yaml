# Puts its input and a model's markup into every field that the inspector displays.
name: markup
model: script:markup-replies.yaml
input: {text: string}
tools:
  echo:
    description: Say it back
    input: {text: string}
    command: [cat]
agents:
  helper: {description: Helps, prompt: "${{ args.task }}"}
steps:
  talk:
    instructions: ${{ input.text }}
    prompt: ${{ input.text }}
    tools: [echo, helper]
  ask:
    ask: ${{ steps.talk }}
