# For `promtool test rules`. Each alert fires for one workflow, tenant or tool, and not for the others.
rule_files: [../../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'stepwell_cost_total{workflow="expensive", tenant="a", model="x"}', values: 0+0.1x60}
      - {series: 'stepwell_cost_total{workflow="expensive", tenant="a", model="y"}', values: 0+0.1x60}
      - {series: 'stepwell_cost_total{workflow="cheap", tenant="a", model="x"}', values: 0+0.1x60}
      - {series: 'stepwell_runs_finished_total{workflow="flaky", status="succeeded"}', values: 0+10x60}
      - {series: 'stepwell_runs_retried_total{workflow="flaky", layer="any"}', values: 0+3x60}
      - {series: 'stepwell_runs_finished_total{workflow="healthy", status="succeeded"}', values: 0+20x60}
      - {series: 'stepwell_runs_retried_total{workflow="healthy", layer="any"}', values: 0+3x60}
      - {series: 'stepwell_runs_retried_total{workflow="healthy", layer="schema"}', values: 0+3x60}
      - {series: 'stepwell_runs_finished_total{workflow="rare", status="failed"}', values: 0+0.1x60}
      - {series: 'stepwell_runs_retried_total{workflow="rare", layer="any"}', values: 0+0.1x60}
      - {series: 'stepwell_waits_total{workflow="in_doubt", kind="in_doubt"}', values: 0+0x54 1+0x5}
      - {series: 'stepwell_waits_total{workflow="healthy", kind="approval"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname, workflow) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StepwellSpendHigh", workflow="expensive"}', value: 1}
          - {labels: '{alertname="StepwellRetryShareHigh", workflow="flaky"}', value: 1}
          - {labels: '{alertname="StepwellEffectInDoubt", workflow="in_doubt"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'stepwell_queue_oldest_age_seconds{tenant="stalled"}', values: 0+60x20}
      - {series: 'stepwell_queue_oldest_age_seconds{tenant="busy"}', values: 30+0x20}
      - {series: 'stepwell_circuit_state{tool="down", state="open"}', values: 1+0x20}
      - {series: 'stepwell_circuit_state{tool="recent", state="open"}', values: 0+0x17 1+0x2}
      - {series: 'stepwell_circuit_state{tool="healthy", state="closed"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname, tenant, tool) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StepwellQueueSlow", tenant="stalled"}', value: 1}
          - {labels: '{alertname="StepwellCircuitOpen", tool="down"}', value: 1}
