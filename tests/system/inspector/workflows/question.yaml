name: question
types:
  Plan:
    size: {enum: [small, large]}
    seats: {type: integer, maximum: 10}
    urgent: boolean
    note: string?
steps:
  plan: {ask: "Which plan should they get?", output: Plan}
  name: {ask: "And what is it called?", needs: [plan]}
