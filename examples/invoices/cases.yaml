# No invoice is paid: `pay` has a fixed result. Add --model and --repeat to score a real model.
#
#   stepwell eval examples/invoices/workflow.yaml examples/invoices/cases.yaml
tools:
  pay: {result: paid}

cases:
  - name: a small invoice is paid at once
    input: {number: 01041, supplier: Paper Mill, text: 20 boxes of A4, cents: 8900}
    expect:
      result: {number: 01041, account: supplies}
      calls:
        pay: {args: {cents: 8900}, times: 1}

  - name: a large one waits for approval
    input: &desks {number: 77, supplier: Desk Works, text: 6 standing desks, cents: 294000}
    expect:
      status: waiting
      calls:
        pay: {times: 0}

  - name: a large one is paid once it is approved
    input: *desks
    decisions:
      pay: {approve: true}
    expect:
      that:
        - result.account in ['supplies', 'other']
        - usage.turns <= 2

  - name: the bank refuses
    input: {number: 1042, supplier: Paper Mill, text: Envelopes, cents: 1250}
    tools:
      pay: {refusal: The account is closed.}
    expect:
      error: tool_error
