import contextlib
import itertools
import subprocess

import pytest
from build_paths import SOURCE_DIRECTORY
from deployment import Deployment, Ledger, PostgresCluster
from psql import run_sql

database_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    """A cluster that lasts until the script's input is closed."""
    shell_script = 'echo "$STEPWELL_TEST_POSTGRES"; echo "$STEPWELL_TEST_PG_CTL"; cat'
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [SOURCE_DIRECTORY / "scripts/with-postgres", "sh", "-c", shell_script], text=True, **pipes
    ) as script:
        url = script.stdout.readline().strip()
        if not url:
            stderr = script.stderr.read()
            (pytest.skip if "not installed" in stderr else pytest.fail)(stderr)
        # The machine stays up, so even a crash of the server loses nothing, and recovery is much quicker.
        run_sql(url, "ALTER SYSTEM SET fsync = off; SELECT pg_reload_conf()")
        yield PostgresCluster(url, script.stdout.readline().strip())
        script.communicate()


@pytest.fixture
def create_database(postgres):
    def create():
        name = f"test{next(database_numbers)}"
        run_sql(postgres.url, f"CREATE DATABASE {name}")
        return postgres.make_url(name)

    return create


@pytest.fixture
def ledger():
    with contextlib.closing(Ledger()) as server:
        yield server


@pytest.fixture
def deployment(request, project, ledger):
    """On PostgreSQL, unless the test is marked with `on_sqlite` or `on_both_stores`."""
    on_sqlite = getattr(request, "param", None) == "sqlite"
    db = str(project.directory / "store.db") if on_sqlite else request.getfixturevalue("create_database")()
    with contextlib.closing(Deployment(project, db, ledger)) as deployment:
        yield deployment
