"""Who may decide a wait over HTTP, and which attempt of it a decision applies to."""

from server_fixture import get_error


def post_decision(client, verb, **body):
    return client.post(f"/v1/runs/r1/{verb}", json={"path": "send", **body})


def test_a_repeated_resolution_does_not_pay_again(ann, project):
    (project.directory / "unreliable").touch()
    ann.start_run("transfer", id="r1")
    assert ann.post_json("/v1/runs/r1/approve", path="send")["waiting"][0]["attempt"] == 1
    assert ann.post_json("/v1/runs/r1/resolve", path="send", happened=False)["waiting"][0]["attempt"] == 2
    assert get_error(post_decision(ann, "resolve", happened=False)) == (409, "stale_decision")
    assert get_error(post_decision(ann, "resolve", happened=False, attempt=1)) == (409, "stale_decision")
    assert ann.post_json("/v1/runs/r1/resolve", path="send", happened=True, attempt=2)["status"] == "succeeded"
    assert len(project.read_lines("ledger")) == 2


def test_approving_editing_resolving_and_undoing_need_a_role_of_the_tool(server, ann, project):
    without_role = server.make_client("al")
    (project.directory / "unreliable").touch()
    ann.start_run("transfer", id="r1")
    assert get_error(post_decision(without_role, "approve", args={"cents": 999999})) == (403, "forbidden")
    assert get_error(post_decision(without_role, "approve")) == (403, "forbidden")
    assert ann.post_json("/v1/runs/r1/approve", path="send")["waiting"][0]["kind"] == "in_doubt"
    for happened in [True, False]:
        assert get_error(post_decision(without_role, "resolve", happened=happened)) == (403, "forbidden")
    assert (
        server.make_client("root").post_json("/v1/runs/acme%2Fr1/resolve", path="send", happened=True)["status"]
        == "succeeded"
    )
    assert get_error(without_role.post("/v1/runs/r1/rollback")) == (403, "forbidden")
    assert project.read_lines("ledger") == ["paid 100"]
    ann.post_json("/v1/runs/r1/rollback")
    assert project.read_lines("ledger") == ["paid 100", "reversed"]


def test_a_denial_needs_no_role(server, ann):
    ann.start_run("transfer", id="r1")
    assert server.make_client("al").post_json("/v1/runs/r1/deny", path="send")["error"]["denied"]


def test_an_invalid_edit_is_refused_and_the_wait_stays(ann, project):
    ann.start_run("transfer", id="r1")
    for args in [{"cents": -5}, None, "", " "]:
        assert get_error(post_decision(ann, "approve", args=args)) == (422, "invalid_input")
    assert ann.post_json("/v1/runs/r1/approve", path="send", args={"cents": 5})["status"] == "succeeded"
    assert project.read_lines("ledger") == ["paid 5"]


def test_a_server_can_use_a_temporary_store(start_server, project):
    client = start_server("--db", ":memory:").make_client("ann")
    assert client.list_run_ids() == []
    client.start_run("transfer", id="r1")
    assert client.post_json("/v1/runs/r1/approve", path="send")["status"] == "succeeded"
    assert not list(project.directory.glob("*memory*"))
