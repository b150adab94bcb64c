analyse:
  # There is no column "amount". The tool refuses, and the next turn fixes the query.
  - calls: [{tool: query_sales, args: {sql: "SELECT region, sum(amount) FROM sales GROUP BY region"}}]
  - calls: [{tool: query_sales, args: {sql: "SELECT region, sum(revenue) AS revenue FROM sales GROUP BY 1 ORDER BY 2 DESC"}}]
  - answer:
      headline: The south had the most revenue, at 11,270.
      regions: [{region: south, revenue: 11270}, {region: north, revenue: 8130}, {region: west, revenue: 7940}]
