"""The progress of a C++ tool in the event stream."""

import json

from import_workflow import write_import_workflow
from server_fixture import read_events


def test_the_event_stream_carries_progress_that_is_not_replayed(project, start_server):
    write_import_workflow(project)
    client = start_server("import.json").make_client("root")
    client.start_run("import", wait=0, id="r")

    def open_stream():
        return read_events(client.get("/v1/runs/r/events", stream=True))

    def read_next_progress(stream):
        event = next(event for event in stream if event.get("event") == "progress")
        assert "id" not in event
        return json.loads(event["data"])

    stream = open_stream()
    first = read_next_progress(stream)
    assert (first["path"], first["fraction"]) == ("read", 0.4)
    assert first["message"].startswith("page 4") and "\x1b" not in first["message"]
    # A client that connects during the call gets its latest report.
    assert read_next_progress(open_stream()) == first

    project.write_file("first", "")
    assert read_next_progress(stream) == {"path": "read", "fraction": 0.9, "message": "page 9"}
    project.write_file("second", "")
    assert [event["event"] for event in stream if "event" in event] == ["end"]
    assert [event["event"] for event in open_stream() if "event" in event] == ["end"]
