steps:
  first:
    result: 1
  review:
    needs: [first]
    steps:
      score:
        ask: How many stars?
        output: integer
    result: ${{ steps.score }}
result: ${{ steps.review }}
