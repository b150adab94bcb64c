description: Returns its input and its context
input: {text: {type: string, default: hello}}
steps:
  back:
    result: {text: "${{ input.text }}", context: "${{ context }}"}
result: ${{ steps.back }}
