# Fixed replies that stand in for a model, one for each turn. They do not depend on the task or on what the tools say.
mend:
  - calls:
      - {tool: files.list_directory, args: {path: .}}
      - {tool: run_tests}
  - calls:
      - {tool: files.read_text_file, args: {path: bills.py}}
  - calls:
      - tool: files.edit_file
        args:
          path: bills.py
          edits:
            - oldText: "    return [cents // people] * people"
              newText: |2-
                    share, left = divmod(cents, people)
                    return [share + 1] * left + [share] * (people - left)
  - calls:
      - {tool: run_tests}
  - answer:
      summary: split() dropped the cents that do not divide evenly. The first people now pay one more each.
      changed: [bills.py]
