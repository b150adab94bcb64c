def write_import_workflow(project):
    """Selects `embedded_program`, and writes import.json. Its tool reports twice, and waits for a file after each."""
    project.program = "embedded_program"
    reports = [
        {"fraction": 0.4, "message": "page 4\x1b[2J", "until_file": "first"},
        {"fraction": 0.9, "message": "page 9", "until_file": "second"},
    ]
    project.write_file("import.json", {"steps": {"read": {"tool": "import_pages", "with": {"reports": reports}}}})
