# Tries the rollback without booking anything.
#
#   stepwell eval examples/trip/workflow.yaml examples/trip/cases.yaml
tools:
  book:
    - {args: {what: flight}, result: {reference: F1}}
    - {args: {what: hotel}, result: {reference: H1}}
    - {args: {what: car}, result: {reference: C1}}
  cancel: {result: cancelled}

cases:
  - name: all is booked
    input: {city: Oslo}
    expect:
      result: {car: {reference: C1}}
      calls: {cancel: {times: 0}}

  - name: with no car, the rest is cancelled in reverse
    input: {city: Oslo}
    tools:
      book: {args: {what: car}, refusal: No cars are left.}
    expect:
      error: tool_error
      that: calls.filter(c, c.tool == 'cancel').map(c, c.args.reference) == ['H1', 'F1']
