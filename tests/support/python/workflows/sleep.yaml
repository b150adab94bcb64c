input: {time: string}
steps:
  timer:
    sleep: ${{ input.time }}
result: awake
