"""Where an engine keeps its runs: a temporary directory, and for some a temporary PostgreSQL cluster."""

import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import BENCH_DIRECTORY, make_temp_directory
from probes import list_process_tree
from workers import run_sql


@dataclass
class Store:
    directory: Path
    url: str | None = None
    postmaster: int | None = None

    def get_address(self) -> str:
        return self.url or str(self.directory / "store.db")

    def list_server_pids(self) -> list[int]:
        return list_process_tree(self.postmaster) if self.postmaster else []

    def get_size(self) -> int:
        """In bytes. The write-ahead logs of SQLite and PostgreSQL are reused, so they do not count."""
        if self.url:
            return int(run_sql(self.url, "SELECT pg_database_size(current_database())"))
        restate = sum(file.stat().st_size for file in self.directory.glob("restate-data/**/*") if file.is_file())
        return restate + sum(map(get_sqlite_size, self.directory.glob("*.db")))


def get_sqlite_size(file: Path) -> int:
    with closing(sqlite3.connect(file)) as db:
        return int(db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])


@contextmanager
def create_store(postgres: bool) -> Iterator[Store]:
    with make_temp_directory() as directory:
        if not postgres:
            yield Store(directory)
            return
        # The cluster lasts until `cat` reaches the end of its input.
        arguments = [
            str(BENCH_DIRECTORY.parent / "scripts" / "with-postgres"),
            "sh",
            "-c",
            "printenv STEPWELL_TEST_POSTGRES; cat",
        ]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
            assert cluster.stdout
            url = cluster.stdout.readline().strip()
            if not url:
                raise SystemExit("PostgreSQL did not start")
            yield Store(directory, url, int(run_sql(url, "SELECT pg_read_file('postmaster.pid')").split()[0]))
