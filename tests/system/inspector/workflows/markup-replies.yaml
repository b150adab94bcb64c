talk:
  - text: <b class="injected">bold</b> [a link](https://example.invalid/) <img class="injected" src="data:,">
    calls:
      - {tool: echo, args: {text: <i class="injected">argument</i>}}
      - {tool: <u class="injected">tool</u>, args: "<s class='injected'>"}
      - {tool: helper, args: {task: <p class="injected">task</p>}}
  - <h1 class="injected">Shall I go on?</h1>
talk/call3: [<em class="injected">helped</em>]
