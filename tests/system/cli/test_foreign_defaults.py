"""A default in a schema file is an annotation all the way from the input to the effect."""

import json


def test_a_foreign_default_reaches_neither_an_effect_nor_a_result(project):
    project.write_file(
        "api.yaml",
        """
        openapi: 3.0.3
        components:
          schemas:
            Note: {type: object, properties: {text: {type: string}, archived: {type: boolean, default: true}}}
        """,
    )
    project.write_file(
        "replies.yaml", "[{calls: [{tool: edit, args: {text: call}}]}, {answer: {value: [{text: output}]}}]"
    )
    project.write_file("answer.json", '{"text": "answer"}')
    project.write_file(
        "flow.yaml",
        """
        model: script:replies.yaml
        types:
          Note: {$ref: "api.yaml#/components/schemas/Note"}
        input: Note
        tools:
          edit: {description: Edits a note, input: Note, output: Note, command: [tee, body.json]}
        steps:
          agent: {prompt: Edit it, tools: [edit], output: "Note[]"}
          question: {needs: [agent], ask: Which note?, output: Note}
        result: ${{ [input] + steps.agent + [steps.question] }}
        """,
    )
    project.run("run", "flow.yaml", "--id", "r", "--set", "text=input", exit_code=3)
    assert json.loads((project.directory / "body.json").read_text()) == {"text": "call"}
    project.run("answer", "r", "question", "--input", "answer.json")
    assert project.run_json("resume", "r")["result"] == [{"text": "input"}, {"text": "output"}, {"text": "answer"}]
