# Answers a question about a SQLite table with a typed report. The tool and the type Report are in main.cpp.
#
#   build/bin/sales run examples/sales/workflow.yaml
name: sales

# A script, not a model: it returns fixed replies, whatever the question. Pass --model for a real one.
model: script:replies.yaml

input:
  question: {type: string, default: "Which region had the most revenue?"}

steps:
  analyse:
    instructions: |
      You are a sales analyst. Query the table sales(month, region, product, units, revenue),
      then report the total revenue of each region. Use only numbers that a query returned.
    prompt: ${{ input.question }}
    tools: [query_sales]
    require: [query_sales]
    output: Report
    checks:
      - that: output.regions.all(r, r.revenue <= output.regions[0].revenue)
        else: List the region with the highest revenue first.
    limits: {turns: 8}

result: ${{ steps.analyse }}
