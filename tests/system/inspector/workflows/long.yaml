# A conversation of 46 turns, whose primary model fails with a quota error.
name: long
model: [script:quota-replies.yaml, script:long-replies.yaml]
tools:
  look: {description: Look again, input: {}, effect: none, poll: true, command: [echo, Not yet.]}
steps:
  talk: {prompt: Keep looking., tools: [look], limits: {turns: 50}}
