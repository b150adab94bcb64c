# Books a flight, a hotel and a car. If one fails, the others are cancelled in reverse order. It needs no model.
#
#   stepwell run examples/trip/workflow.yaml --set city=Venice
name: trip

input:
  city: {type: string, pattern: "^[A-Za-z ]+$"}

tools:
  book:
    description: Book one part of a trip
    input: {what: {enum: [flight, hotel, car]}, city: string}
    output: {reference: string}
    command: [./book.sh]
    env: {WHAT: "${{ args.what }}", CITY: "${{ args.city }}"}
    effect: idempotent
    undo:
      tool: cancel
      with: {reference: "${{ output.reference }}"}
  cancel:
    description: Cancel a booking
    input: {reference: string}
    command: [sh, -c, 'echo "cancelled $REFERENCE" >> ledger.txt']
    env: {REFERENCE: "${{ args.reference }}"}

steps:
  flight:
    tool: book
    with: {what: flight, city: "${{ input.city }}"}
  hotel:
    needs: [flight]
    tool: book
    with: {what: hotel, city: "${{ input.city }}"}
    on_error: rollback
  car:
    needs: [hotel]
    tool: book
    with: {what: car, city: "${{ input.city }}"}
    on_error: rollback
