"""Authentication and tenant isolation."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families
from server_fixture import ApiClient, get_error

BODIES = {"approve": {}, "deny": {}, "answer": {"value": 1}, "resolve": {"happened": True}}


def call_every_route(client, run_id):
    """Calls every OpenAPI operation that needs a token, and yields each path with its response."""
    for path, methods in client.get_json("/openapi.json")["paths"].items():
        extra = BODIES.get(path.rpartition("/")[2])
        for method, operation in methods.items():
            if operation.get("security") != []:
                body = None if extra is None else {"path": "charge"} | extra
                yield path, client.request(method, path.replace("{id}", run_id), json=body)


@pytest.mark.parametrize("token", [None, "token-of-an", "token-of-ann2"])
def test_every_call_needs_a_token(server, ann, token):
    ann.start_run("echo", id="r1")
    responses = [response for _, response in call_every_route(ApiClient(server.url, token), "r1")]
    assert len(responses) >= 18
    assert {(*get_error(each), each.headers["WWW-Authenticate"]) for each in responses} == {
        (401, "unauthorized", "Bearer")
    }


def test_a_token_is_generated_only_if_none_is_given(start_server):
    generated = start_server(use_tokens=False)
    token = generated.printed_url.partition("/#token=")[2]
    assert len(token) == 32 and ApiClient(generated.url, token).get_json("/v1/me")["tenant"] is None
    configured = start_server(use_tokens=False, STEPWELL_TOKEN="mine")
    assert configured.printed_url == configured.url and ApiClient(configured.url, "mine").get("/v1/me").ok
    both = start_server(STEPWELL_TOKEN="token-of-bob")
    assert both.make_client("bob").get_json("/v1/me")["tenant"] == "acme2"


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("- {token: s3cret, user: a}", "needs either a `tenant`"),
        ("- {token: s3cret, user: a, tenant: a/b}", "bad.yml:1:"),
        ("- {token: s3cret, user: a, tennant: b}", "bad.yml:1:"),
        ("- {token: s3cret, user: a, tenant: b}\n- {token: s3cret, user: c, tenant: d}", "entry 2"),
        ("- {token: 's3cret, user: a}", "bad.yml:1:"),
        ("- {token: '', user: a, tenant: b}", "not empty"),
        ("s3cret", "expected a list"),
        ("- {token: s3cret, user: a, tenant: b, limits: {concurrency: 0}}", "concurrency is a whole number from 1"),
        ("- {token: s3cret, user: a, tenant: b, limits: {cost: 5}}", "`limits: {concurrency, cost_per_day}`"),
        ("- {token: s3cret, user: a, operator: true, limits: {concurrency: 1}}", "apply to a `tenant`"),
        (
            "- {token: s3cret, user: a, tenant: b, limits: {concurrency: 1}}\n"
            "- {token: s3cret2, user: c, tenant: b}\n"
            "- {token: s3cret3, user: d, tenant: b, limits: {concurrency: 2}}",
            "entry 3 of bad.yml gives the tenant 'b' other `limits`",
        ),
    ],
)
def test_a_bad_file_of_tokens_is_refused_and_not_shown(project, text, expected_text):
    project.write_file("bad.yml", text)
    completed = project.run("serve", "--port", "0", "--tokens", "bad.yml", exit_code=None)
    assert completed.returncode == 2 and expected_text in completed.stderr and "s3cret" not in completed.stderr


def test_identity_comes_from_the_token(server, ann):
    context = ann.start_run("echo", context={"locale": "pt", "user": "ann"})["result"]["context"]
    assert context == {"locale": "pt", "tenant": "acme", "user": "ann", "roles": ["finance"]}
    for client in ann, server.make_client("root"):
        for claim in {"tenant": "acme2"}, {"user": "bob"}, {"roles": ["admin"]}:
            assert get_error(client.post("/v1/runs", json={"workflow": "echo", "context": claim})) == (403, "forbidden")


def test_a_token_reaches_neither_the_store_nor_the_log(server, ann, project):
    ann.start_run("echo", context={"locale": "pt-marker"})
    stored_bytes = b"".join(file.read_bytes() for file in [server.log, *project.directory.glob("*.db*")])
    assert b"pt-marker" in stored_bytes and b"token-of-ann" not in stored_bytes


def test_a_typed_context_gets_the_fields_that_it_has(start_server, project):
    rest = "steps: {a: {result: '${{ context }}'}}"
    project.write_file("typed.yaml", "context: {user: string}\n" + rest)
    completed = project.run("serve", "typed.yaml", "--port", "0", "--tokens", "tokens.json", exit_code=None)
    assert completed.returncode == 2 and "add `tenant: string`" in completed.stderr
    project.write_file("typed.yaml", "context: {tenant: string}\n" + rest)
    assert start_server().make_client("ann").start_run("typed")["result"] == {"a": {"tenant": "acme"}}


def test_a_read_only_token_changes_nothing(server, ann):
    ann.start_run("echo", id="r2")
    guest = server.make_client("guest")
    for _, response in call_every_route(guest, "r2"):
        assert response.status_code == (200 if response.request.method == "GET" else 403)


@pytest.mark.parametrize("run_id", ["r1", "acme%2Fr1", "..%2Facme%2Fr1", "planted"])
def test_another_tenants_run_is_reported_as_unknown(ann, bob, project, run_id):
    before = ann.start_run("pay", id="r1", input={"order": "A", "approve": True})
    project.write_file("context.json", '{"tenant": "acme"}')
    project.run("run", "echo.yaml", "--id", "acme2/planted", "--context", "context.json")
    errors = {
        (*get_error(response), response.json()["error"]["message"])
        for each in (run_id, "nothing")
        for path, response in call_every_route(bob, each)
        if "{id}" in path
    }
    assert errors == {(404, "unknown_run", "there is no such run")}
    assert get_error(bob.get(f"/v1/runs?before={run_id}")) == (404, "unknown_run")
    assert bob.list_run_ids() == []
    assert ann.get_json("/v1/runs") == {"runs": [before], "next": None}


def test_ids_and_business_keys_are_isolated_by_tenant(server, ann, bob, project):
    for client, run_id in (ann, "r1"), (bob, "r1"), (server.make_client("al"), "r2"):
        assert client.start_run("pay", id=run_id, input={"order": "A"})["id"] == run_id
    assert project.read_lines("ledger") == ["paid A"] * 2
    assert (ann.list_run_ids(), bob.list_run_ids()) == (["r2", "r1"], ["r1"])
    root = server.make_client("root")
    assert root.list_run_ids() == ["acme/r2", "acme2/r1", "acme/r1"]
    assert root.get_json("/v1/runs/acme2%2Fr1")["tenant"] == "acme2"


def test_sessions_and_caches_are_isolated_by_tenant(ann, bob, project):
    def send_message(client, message):
        return client.start_run("chat", session="s", input={"message": message})["result"]

    assert [send_message(ann, "one"), send_message(bob, "two"), send_message(ann, "three")] == [
        "one",
        "two",
        "one three",
    ]
    project.write_file("fact", "old")
    ann.start_run("lookup")
    project.write_file("fact", "new")
    assert [ann.start_run("lookup")["result"], bob.start_run("lookup")["result"]] == ["old", "new"]


def test_metrics_are_isolated_by_tenant(server, ann, bob):
    def get_tenants(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {sample.labels.get("tenant") for family in families for sample in family.samples}

    ann.start_run("chat", input={"message": "hi"})
    bob.start_run("echo")
    assert (get_tenants(ann), get_tenants(bob)) == ({"acme"}, {"acme2"})
    assert get_tenants(server.make_client("root")) >= {"acme", "acme2"}


def test_workflows_are_listed_with_their_input(ann):
    echo = next(each for each in ann.get_json("/v1/workflows")["workflows"] if each["name"] == "echo")
    assert echo["description"].startswith("Returns") and "hello" in json.dumps(echo["input"])
