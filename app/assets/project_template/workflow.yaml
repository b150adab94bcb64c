# yaml-language-server: $schema=stepwell.schema.json
name: packing

# A script plays fixed replies, so this runs with no key. For a real model, pass
# --model openai-chat:gpt-4o-mini with OPENAI_API_KEY set, or change this line.
model: script:replies.yaml

input:
  city: string

steps:
  advise:
    instructions: Look up tomorrow's weather, then say what to pack.
    prompt: I am going to ${{ input.city }}.
    tools: [forecast]
    output:
      pack: string[]
      umbrella: boolean

result: ${{ steps.advise }}
