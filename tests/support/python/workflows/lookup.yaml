# Fails until the file `fact` exists, and then caches its content.
tools:
  read_fact:
    description: Read the fact
    command: [cat, fact]
    effect: none
    cache: 1h
steps:
  found:
    tool: read_fact
result: ${{ steps.found }}
