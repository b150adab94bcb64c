// The routines for the run queues. A run without an owner is ready if it has a `ready_at`, and has a timer if it has a
// `wake_at`; it never has both. A claim first makes the runs of due timers and of woken waiters ready. It skips locked
// rows, and so never waits.
#include "postgres/format.hpp"

namespace stepwell::storage::postgres {

const std::string_view run_queue_routines = R"sql(
-- Makes a locked run ready since at_ms, or since its wake time if that is earlier, unless it has an owner or is ready.
CREATE FUNCTION mark_ready(run_key bigint, at_ms bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE runs SET ready_at = least(wake_at, at_ms), wake_at = NULL
  WHERE key = run_key AND owner IS NULL AND ready_at IS NULL;
END $$;

-- Makes each woken waiter idle, unless its run's owner has yet to see it, and makes a run without an owner ready.
CREATE FUNCTION promote_woken_waiters() RETURNS void LANGUAGE plpgsql AS $$
DECLARE waiter waiters; waiter_run runs;
BEGIN
  FOR waiter IN
    SELECT * FROM waiters
    WHERE woken_at IS NOT NULL AND (SELECT owner IS NULL OR epoch <> blocked_epoch FROM runs WHERE key = run)
    FOR UPDATE SKIP LOCKED
  LOOP
    SELECT * INTO waiter_run FROM runs WHERE key = waiter.run FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    IF waiter_run.epoch = waiter.blocked_epoch THEN
      CONTINUE WHEN waiter_run.owner IS NOT NULL;
      PERFORM mark_ready(waiter.run, greatest(waiter.woken_at, waiter_run.updated_at));
    END IF;
    UPDATE waiters SET blocked_epoch = NULL, woken_at = NULL WHERE name = waiter.name AND number = waiter.number;
  END LOOP;
END $$;

-- Returns the backlogged queues: those that may have due timers left.
CREATE FUNCTION promote_due_timers(queues text[], now_ms bigint, batch_size bigint) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE queue_name text; due_keys bigint[]; backlogged_queues text[] := '{}';
BEGIN
  FOREACH queue_name IN ARRAY queues LOOP
    due_keys := ARRAY(SELECT key FROM runs WHERE queue = queue_name AND wake_at <= now_ms
                      ORDER BY wake_at LIMIT batch_size FOR UPDATE SKIP LOCKED);
    CONTINUE WHEN due_keys = '{}';
    UPDATE runs SET ready_at = wake_at, wake_at = NULL WHERE key = ANY (due_keys);
    IF cardinality(due_keys) = batch_size THEN backlogged_queues := backlogged_queues || queue_name; END IF;
  END LOOP;
  RETURN backlogged_queues;
END $$;

-- The number of further runs that a tenant's concurrency allows, or NULL if it has none. The tenant's row stays locked,
-- and the result is 0 while another claim has that lock.
CREATE FUNCTION lock_tenant_capacity(me bigint, tenant_name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE max_count bigint;
BEGIN
  PERFORM FROM tenants WHERE name = tenant_name AND concurrency IS NOT NULL;
  IF NOT FOUND THEN RETURN NULL; END IF;
  SELECT concurrency INTO max_count FROM tenants WHERE name = tenant_name FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN 0; END IF;
  -- This statement's snapshot is taken after the lock, so it has the claims of the lock's previous holder.
  RETURN max_count - (
    SELECT coalesce(sum(run_count) FILTER (WHERE NOT is_owner_dead(me, owner)), 0)
    FROM (SELECT owner, count(*) AS run_count
          FROM (SELECT owner FROM runs WHERE tenant = tenant_name AND status = 'running' ORDER BY workflow, key - 0) AS running
          GROUP BY owner) AS counts);
END $$;

-- The run must be locked already: an owner that renews its lease after this check then finds its claim ended. Returns
-- a JSON array with the run's row, which is empty if the run has another live owner or was pruned.
CREATE FUNCTION acquire_claim(me bigint, run_key bigint, now_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE claimed jsonb;
BEGIN
  UPDATE runs SET status = 'running', owner = me, epoch = epoch + 1, updated_at = now_ms, wake_at = NULL, ready_at = NULL
  WHERE key = run_key AND status <> 'pruned'
    AND (owner = me OR (SELECT number FROM live_owners WHERE number = owner) IS NULL)
  RETURNING jsonb_build_array(runs) INTO claimed;
  RETURN coalesce(claimed, '[]');
END $$;

CREATE FUNCTION is_lane_excluded(excluded_lanes jsonb, tenant_name text, queue_name text) RETURNS boolean
LANGUAGE sql STABLE AS $$
  SELECT excluded_lanes @> jsonb_build_array(jsonb_build_object('tenant', tenant_name, 'queue', queue_name))
$$;

-- Claims runs of dead owners, and returns their rows.
CREATE FUNCTION claim_orphans(me bigint, queues text[], excluded_lanes jsonb, max_count bigint, now_ms bigint)
RETURNS jsonb[] LANGUAGE plpgsql AS $$
DECLARE orphan record; full_tenants text[] := '{}'; claimed jsonb[] := '{}';
BEGIN
  FOR orphan IN
    SELECT key, tenant, owner FROM runs WHERE owner = ANY (ARRAY(SELECT dead_owners(me))) AND queue || '' = ANY (queues)
      AND NOT is_lane_excluded(excluded_lanes, tenant, queue)
  LOOP
    EXIT WHEN cardinality(claimed) >= max_count;
    CONTINUE WHEN orphan.tenant = ANY (full_tenants);
    IF lock_tenant_capacity(me, orphan.tenant) <= 0 THEN
      full_tenants := full_tenants || orphan.tenant;
      CONTINUE;
    END IF;
    PERFORM FROM runs WHERE key = orphan.key AND owner + 0 = orphan.owner FOR UPDATE SKIP LOCKED;
    IF FOUND THEN claimed := claimed || ARRAY(SELECT jsonb_array_elements(acquire_claim(me, orphan.key, now_ms))); END IF;
  END LOOP;
  RETURN claimed;
END $$;

-- The first tenant from min_tenant that may have a due run, or NULL.
CREATE FUNCTION find_next_tenant(queues text[], backlogged_queues text[], min_tenant text) RETURNS text
LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN least(
    (SELECT min(tenant) FROM unnest(queues) AS queue_name,
       LATERAL (SELECT tenant FROM runs WHERE queue = queue_name AND tenant >= min_tenant AND ready_at IS NOT NULL
                ORDER BY tenant, ready_at - priority LIMIT 1) AS ready),
    (SELECT min(tenant) FROM unnest(backlogged_queues) AS queue_name,
       LATERAL (SELECT tenant FROM runs WHERE queue = queue_name AND tenant >= min_tenant AND wake_at IS NOT NULL
                ORDER BY tenant, wake_at + 0 LIMIT 1) AS timers));
END $$;

-- Locks the first due run of a tenant that no other transaction has locked, and returns its key or NULL.
CREATE FUNCTION lock_first_run(tenant_name text, queues text[], backlogged_queues text[], excluded_lanes jsonb,
                               now_ms bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE lane_queue text; run_key bigint;
BEGIN
  FOREACH lane_queue IN ARRAY backlogged_queues LOOP
    CONTINUE WHEN is_lane_excluded(excluded_lanes, tenant_name, lane_queue);
    PERFORM mark_ready(key, now_ms) FROM (
      SELECT key FROM runs WHERE queue = lane_queue AND tenant = tenant_name AND wake_at IS NOT NULL AND wake_at + 0 <= now_ms
      ORDER BY wake_at + 0 LIMIT 1 FOR UPDATE SKIP LOCKED) AS earliest;
  END LOOP;
  FOR lane_queue IN
    SELECT queue_name FROM unnest(queues) AS queue_name,
      LATERAL (SELECT ready_at - priority AS rank, key FROM runs
               WHERE queue = queue_name AND tenant = tenant_name AND ready_at IS NOT NULL
               ORDER BY ready_at - priority, key LIMIT 1) AS head
    WHERE NOT is_lane_excluded(excluded_lanes, tenant_name, queue_name) ORDER BY rank, key
  LOOP
    SELECT key INTO run_key FROM runs WHERE queue = lane_queue AND tenant = tenant_name AND ready_at IS NOT NULL
    ORDER BY ready_at - priority, key LIMIT 1 FOR UPDATE SKIP LOCKED;
    EXIT WHEN FOUND;
  END LOOP;
  RETURN run_key;
END $$;

-- The first round finds the tenants. Later rounds visit only those that got a run in the round before.
CREATE FUNCTION claim_due_runs(me bigint, job jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  queues text[] := ARRAY(SELECT DISTINCT jsonb_array_elements_text(job->'queues'));
  excluded_lanes jsonb := job->'excluded_lanes';
  max_count bigint := job->'limit';
  now_ms bigint := job->'now';
  claimed jsonb[] := claim_orphans(me, queues, excluded_lanes, max_count, now_ms);
  backlogged_queues text[];
  last_tenant text COLLATE "C" := job->>'last_tenant';
  has_wrapped boolean := last_tenant IS NULL;
  min_tenant text COLLATE "C" := coalesce(last_tenant || chr(1), ''); -- NULL after the first round
  served_tenants text[] := '{}';
  served_capacities bigint[] := '{}';
  served_index integer := 0;
  tenant_name text COLLATE "C";
  capacity bigint;
  run_key bigint;
BEGIN
  PERFORM promote_woken_waiters();
  backlogged_queues := promote_due_timers(queues, now_ms, (job->'timer_batch_size')::bigint);
  WHILE cardinality(claimed) < max_count LOOP
    IF min_tenant IS NOT NULL THEN
      tenant_name := find_next_tenant(queues, backlogged_queues, min_tenant);
      IF tenant_name IS NULL OR has_wrapped AND tenant_name > last_tenant THEN
        min_tenant := CASE WHEN NOT has_wrapped THEN '' END;
        has_wrapped := true;
        CONTINUE;
      END IF;
      min_tenant := tenant_name || chr(1);
      capacity := lock_tenant_capacity(me, tenant_name);
    ELSE
      served_index := served_index + 1;
      EXIT WHEN served_index > cardinality(served_tenants);
      tenant_name := served_tenants[served_index];
      capacity := served_capacities[served_index];
    END IF;
    CONTINUE WHEN capacity <= 0;
    run_key := lock_first_run(tenant_name, queues, backlogged_queues, excluded_lanes, now_ms);
    CONTINUE WHEN run_key IS NULL;
    claimed := array_append(claimed, acquire_claim(me, run_key, now_ms)->0);
    served_tenants := array_append(served_tenants, tenant_name);
    served_capacities := array_append(served_capacities, capacity - 1);
  END LOOP;
  RETURN jsonb_build_object('claimed', claimed);
END $$;

CREATE FUNCTION find_queues_with_due_timers(now_ms bigint) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE queue_name text := ''; earliest bigint;
BEGIN
  LOOP
    SELECT queue, wake_at INTO queue_name, earliest FROM runs WHERE queue >= queue_name AND wake_at IS NOT NULL
    ORDER BY queue, wake_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    IF earliest <= now_ms THEN RETURN NEXT queue_name; END IF;
    queue_name := queue_name || chr(1);
  END LOOP;
END $$;

-- The runs that are due only because of a woken waiter, once for each such waiter. OFFSET 0 fixes the join order.
CREATE FUNCTION find_woken_runs(now_ms bigint) RETURNS TABLE (run_key bigint, tenant_name text, queue_name text, due_at bigint)
LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN QUERY SELECT key, tenant, queue, greatest(woken_at, updated_at)
  FROM waiters, LATERAL (SELECT * FROM runs WHERE key = run OFFSET 0) AS waiter_run
  WHERE woken_at IS NOT NULL AND blocked_epoch = epoch AND owner IS NULL AND ready_at IS NULL
    AND (wake_at IS NULL OR wake_at > now_ms);
END $$;

-- It may return a queue more than once.
CREATE FUNCTION list_due_queues(me bigint, now_ms bigint) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE ready_queue text := '';
BEGIN
  RETURN QUERY SELECT queue FROM runs WHERE owner = ANY (ARRAY(SELECT dead_owners(me)));
  RETURN QUERY SELECT find_queues_with_due_timers(now_ms) UNION ALL SELECT queue_name FROM find_woken_runs(now_ms);
  LOOP
    SELECT queue INTO ready_queue FROM runs WHERE queue >= ready_queue AND ready_at IS NOT NULL ORDER BY queue LIMIT 1;
    EXIT WHEN NOT FOUND;
    RETURN NEXT ready_queue;
    ready_queue := ready_queue || chr(1);
  END LOOP;
END $$;

CREATE FUNCTION read_queue_statistics(now_ms bigint) RETURNS TABLE (of_tenant text, depth bigint, oldest_ready_at bigint)
LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN QUERY SELECT tenant, count(*), min(ready_at) FROM (
    SELECT tenant, ready_at FROM runs WHERE ready_at IS NOT NULL
    UNION ALL SELECT tenant, wake_at FROM runs
      WHERE queue = ANY (ARRAY(SELECT find_queues_with_due_timers(now_ms))) AND wake_at <= now_ms
    UNION ALL SELECT tenant_name, min(due_at) FROM find_woken_runs(now_ms) GROUP BY run_key, tenant_name) AS due
  GROUP BY tenant ORDER BY tenant;
END $$;
)sql";

}  // namespace stepwell::storage::postgres
