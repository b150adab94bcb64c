# Prometheus alerts for the series of `stepwell serve`. Name this file under `rule_files`, and set the numbers to suit.
# Cost is in the currency of your `prices`; a model without a price costs nothing here.
groups:
  - name: stepwell
    rules:
      - alert: StepwellSpendHigh
        expr: sum by (workflow, tenant) (increase(stepwell_cost_total[1h])) > 10
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.workflow }} has spent over 10 in an hour for one tenant"

      - alert: StepwellRetryShareHigh
        # A few runs say too little, so it takes 20.
        expr: |
          sum by (workflow) (increase(stepwell_runs_retried_total{layer="any"}[30m]))
            / (sum by (workflow) (increase(stepwell_runs_finished_total[30m])) >= 20)
            > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over 20% of the runs of {{ $labels.workflow }} needed a retry; `stepwell stats` names the fields"

      - alert: StepwellEffectInDoubt
        expr: sum by (workflow) (increase(stepwell_waits_total{kind="in_doubt"}[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: "An effect of {{ $labels.workflow }} has an unknown outcome; see `stepwell audit --outcome in_doubt`"

      - alert: StepwellQueueSlow
        # Every server of a store reports the same queue.
        expr: max by (tenant) (stepwell_queue_oldest_age_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A run of {{ $labels.tenant }} has been queued for over 5 minutes; add workers, or check its limits"

      - alert: StepwellCircuitOpen
        expr: max by (tool, model) (stepwell_circuit_state{state="open"}) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }}{{ $labels.model }} is unavailable; its calls fail once `retry_for` has passed"
