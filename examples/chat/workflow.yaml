# An assistant that remembers the conversation, and delegates questions about the shop to a sub-agent.
#
#   stepwell run examples/chat/workflow.yaml --session demo --set message="When do you close?"
name: chat

# A script, not a model: it gives the same replies to every message. Pass --model for a real one.
model: script:replies.yaml

input:
  message: string

tools:
  read_handbook:
    description: The shop's handbook
    command: [cat, handbook.txt]
    effect: none

agents:
  librarian:
    description: Finds a fact about the shop
    instructions: Answer the question from the handbook, in one line.
    input: {question: string}
    prompt: ${{ args.question }}
    tools: [read_handbook]

steps:
  assistant:
    instructions: You are the shop's assistant. Ask the librarian for any fact about the shop.
    prompt: ${{ input.message }}
    tools: [librarian]
    session: true
    history: {tokens: 20000, summarize: true}

result: ${{ steps.assistant }}
