assistant:
  - calls: [{tool: librarian, args: {question: "When does the shop close?"}}]
  - We close at 18:00, Monday to Saturday.
assistant/call1:
  - calls: [{tool: read_handbook, args: {}}]
  - At 18:00, Monday to Saturday.
assistant/summary:
  - The customer asked when the shop closes, and was told 18:00.
