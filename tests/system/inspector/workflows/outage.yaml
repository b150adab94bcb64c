# The tool reports a transient failure until the file `recovered` exists.
name: outage
tools:
  fetch:
    description: Fetch a page
    effect: none
    command: [sh, -c, 'test -e recovered || exit 75']
steps:
  page: {tool: fetch}
