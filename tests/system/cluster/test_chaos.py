"""Three workers and thousands of runs, under injected process, network and database faults.

STEPWELL_CHAOS_SCALE multiplies the number of batches, each of 250 runs. STEPWELL_TEST_SEED selects the workers and
the times of the faults.
"""

import os
import random
from collections import Counter, defaultdict

from polling import wait_until
from psql import run_sql

BATCH_SIZE = 250
# A run that has received its decision is still `waiting`, but due.
COUNT_ACTIVE_RUNS = (
    "SELECT count(*) FROM runs WHERE status IN ('queued', 'running', 'interrupted') OR wake_at IS NOT NULL"
)


class FaultInjector:
    def __init__(self, deployment, postgres):
        self.deployment, self.postgres, self.ledger = deployment, postgres, deployment.ledger
        self.random = random.Random(os.environ.get("STEPWELL_TEST_SEED", "1"))
        self.workers = [self.start_worker() for _ in range(3)]
        self.queued_count = 0

    def start_worker(self):
        proxy = self.deployment.start_proxy()
        return self.deployment.start_worker(16, db=proxy.url + "?lease=2s"), proxy

    def is_idle(self):
        return run_sql(self.deployment.db, COUNT_ACTIVE_RUNS) == "0"

    def run_batch(self, faults):
        """Injects each of `faults` into a worker with effects in flight. A fault may return a recovery function."""
        self.ledger.responding.clear()
        first_index = len(self.ledger.entries)
        self.deployment.queue_runs("order", range(self.queued_count, self.queued_count + BATCH_SIZE))
        self.queued_count += BATCH_SIZE
        wait_until(lambda: len({entry.worker for entry in self.ledger.entries[first_index:]}) == 3)
        fault_threshold = len(self.ledger.entries) + self.random.randrange(10, BATCH_SIZE // 2)
        self.ledger.responding.set()
        wait_until(lambda: len(self.ledger.entries) >= fault_threshold, interval=0.001)
        indexes = self.random.sample(range(3), len(faults))
        recoveries = [fault(self, index) for fault, index in zip(faults, indexes, strict=True)]
        for recover in filter(None, recoveries):
            recover()
        wait_until(self.is_idle)

    def kill_worker(self, index):
        self.workers[index][0].kill()

        def replace_worker():
            self.workers[index] = self.start_worker()

        return replace_worker

    def suspend_until_idle(self, index):
        """The worker resumes once the other workers have finished or suspended all of its runs."""
        worker = self.workers[index][0]
        worker.suspend()
        return lambda: wait_until(self.is_idle) and worker.resume()

    def suspend_until_lease_expires(self, index):
        """The worker resumes when its lease expires, and races the other workers for its runs."""
        worker = self.workers[index][0]
        worker.suspend()
        count_expired = "SELECT count(*) FROM runs WHERE owner IS NOT NULL AND owner NOT IN (TABLE live_owners)"
        return lambda: (
            wait_until(lambda: run_sql(self.deployment.db, count_expired) != "0" or self.is_idle()) and worker.resume()
        )

    def drop_connections(self, index):
        """Drops the connection on a fifth of the writes, before or after the server receives them."""
        proxy = self.workers[index][1]

        def on_request(request):
            if b'"op"' in request and self.random.random() < 0.2:
                proxy.schedule_drop(self.random.choice([0, 0.002]))

        proxy.on_request = on_request
        proxy.drop_connections()
        return lambda: wait_until(self.is_idle) and setattr(proxy, "on_request", None)

    def restart_postgres(self, _):
        self.postgres.run_pg_ctl("restart", "--mode", "fast")

    def crash_postgres(self, _):
        self.postgres.run_pg_ctl("restart", "--mode", "immediate")

    def resolve_calls_in_doubt(self):
        """Acts as an operator: stops the workers, and resolves each call from the ledger. Returns the count."""
        for worker, _ in self.workers:
            worker.stop()
        happened = {(entry.operation, entry.body["n"]) for entry in self.ledger.entries}
        waiting = self.deployment.list_runs("waiting")
        for run in waiting:
            (wait,) = run["waiting"]
            assert wait["kind"] == "in_doubt"
            has_happened = (wait["path"], wait["args"]["n"]) in happened
            resolution = ["--happened", "--result", "{}"] if has_happened else ["--did-not-happen"]
            self.deployment.run("resolve", run["id"], wait["path"], *resolution, "--attempt", str(wait["attempt"]))
        self.workers = [self.start_worker() for _ in range(3)]
        wait_until(self.is_idle)
        return len(waiting)


FAULT_SCHEDULE = [
    [FaultInjector.kill_worker],
    [FaultInjector.suspend_until_idle],
    [FaultInjector.drop_connections, FaultInjector.drop_connections, FaultInjector.drop_connections],
    [FaultInjector.restart_postgres],
    [FaultInjector.suspend_until_lease_expires, FaultInjector.drop_connections],
    [FaultInjector.crash_postgres],
    [FaultInjector.kill_worker, FaultInjector.suspend_until_lease_expires],
    [FaultInjector.kill_worker, FaultInjector.suspend_until_idle, FaultInjector.crash_postgres],
]


def test_no_run_is_lost_and_no_effect_repeated(deployment, postgres, ledger):
    injector = FaultInjector(deployment, postgres)
    for faults in FAULT_SCHEDULE * int(os.environ.get("STEPWELL_CHAOS_SCALE", "1")):
        injector.run_batch(faults)
    in_doubt_count = 0
    while resolved_count := injector.resolve_calls_in_doubt():
        in_doubt_count += resolved_count

    numbers = range(injector.queued_count)
    runs = deployment.list_runs()
    assert Counter(run["status"] for run in runs) == {"succeeded": injector.queued_count}
    assert sorted(run["result"] for run in runs) == list(numbers)
    assert sorted(entry.body["n"] for entry in ledger.get_entries("ship")) == list(numbers)
    keys = defaultdict(set)
    for entry in ledger.get_entries("charge"):
        keys[entry.body["n"]].add(entry.key)
    assert {n: len(keys[n]) for n in numbers} == dict.fromkeys(numbers, 1)
    assert len({entry.key for entry in ledger.entries}) == 2 * injector.queued_count

    repeat_count = len(ledger.get_entries("charge")) - injector.queued_count
    print(f"{injector.queued_count} runs, {in_doubt_count} calls in doubt, {repeat_count} idempotent calls sent again")
    assert in_doubt_count + repeat_count > 0, "the faults must interrupt effects in flight"
