"""A provider function in a program that calls `stepwell::main`."""

WORKFLOW = """
    model: local:tiny
    steps:
      topic: {ask: Which topic?}
      answer: {prompt: "${{ steps.topic }}"}
    result: ${{ steps.answer }}
"""


def test_only_the_program_with_the_provider_loads_and_resumes_the_workflow(project):
    project.write_file("flow.yaml", WORKFLOW)
    project.write_file("topic.json", '"owls"')
    assert "unknown provider 'local'" in project.run("check", "flow.yaml", exit_code=2).stderr
    project.run("run", "flow.yaml", "--id", "r", program="embedded_program", exit_code=3)

    assert project.run_json("show", "r", exit_code=None)["status"] == "waiting"
    project.run("answer", "r", "topic", "--input", "topic.json", exit_code=None)
    assert project.run_json("resume", "r", exit_code=2)["error"]["code"] == "missing_provider"
    assert project.run("resume", "r", program="embedded_program").stdout == "tiny read owls\n"


def test_the_model_option_selects_the_provider(project):
    project.write_file("flow.yaml", "steps: {a: {prompt: owls}}\nresult: ${{ steps.a }}")
    completed = project.run("run", "flow.yaml", "--model", "local:large", program="embedded_program")
    assert completed.stdout == "large read owls\n"
