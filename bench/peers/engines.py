"""The rows of the comparison."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import install
from drivers import Driver, Each, Embedded, Floor, Peer, Restate
from stores import Store


@dataclass
class Engine:
    title: str
    kind: Literal["floor", "stepwell", "durable", "volatile"]
    driver: Callable[[Store, int, dict[str, str]], Driver]
    install: Callable[[], None] = lambda: None
    postgres: bool = False
    jit: bool = False
    env: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def start(self, store: Store, port: int, **env: str) -> Iterator[Driver]:
        with closing(self.driver(store, port, {**self.env, **env})) as driver:
            yield driver


def make_node_driver(peer: type[Peer], script: str) -> partial[Peer]:
    return partial(peer, ["node", install.NODE / script])


def make_python_driver(script: str) -> partial[Peer]:
    return partial(Peer, [install.PYTHON, install.PEERS_DIRECTORY / "python" / script])


ENGINES = {
    "floor": Engine("Bare C++ loop (the floor)", "floor", Floor),
    "embedded": Engine("Stepwell, embedded", "stepwell", Embedded),
    "each": Engine("Stepwell, `run --each`", "stepwell", Each),
    "idempotent": Engine("Stepwell, `idempotent` tool", "stepwell", Each, env={"BENCH_EFFECT": "idempotent"}),
    "postgres": Engine("Stepwell, PostgreSQL", "stepwell", Each, postgres=True),
    "restate": Engine(
        "Restate, one partition", "durable", make_node_driver(Restate, "restate.js"), install.install_node, jit=True
    ),
    "dbos-go": Engine(
        "DBOS Go, PostgreSQL", "durable", partial(Peer, [install.DBOS_GO]), install.install_go, postgres=True
    ),
    "dbos-ts": Engine(
        "DBOS TypeScript, PostgreSQL",
        "durable",
        make_node_driver(Peer, "dbos.js"),
        install.install_node,
        postgres=True,
        jit=True,
    ),
    "langgraph": Engine(
        "LangGraph, SQLite", "durable", make_python_driver("with_langgraph.py"), install.install_python
    ),
    "pydantic-dbos": Engine(
        "Pydantic AI, DBOS, SQLite", "durable", make_python_driver("with_pydantic_dbos.py"), install.install_python
    ),
    "pydantic": Engine(
        "Pydantic AI, nothing stored", "volatile", make_python_driver("with_pydantic.py"), install.install_python
    ),
}
