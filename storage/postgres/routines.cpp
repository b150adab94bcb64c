// What a PostgreSQL store does on the server. A batch is one statement, so no transaction waits for its client.
#include "postgres/format.hpp"

namespace stepwell::storage::postgres {

const std::string_view write_routines = R"sql(
-- After a gap in its own renewals, an owner gives the others a lease's time to come back from the same outage.
CREATE FUNCTION renew(me bigint, lease_ms bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO owners VALUES (me, lease_ms * interval '1 ms', clock_timestamp(), '-infinity')
  ON CONFLICT (number) DO UPDATE SET renewed_at = excluded.renewed_at, wary_until = CASE
    WHEN owners.renewed_at + owners.lease / 2 < excluded.renewed_at THEN excluded.renewed_at + owners.lease
    ELSE owners.wary_until END;
END $$;

-- A client that freezes half-way through sending a batch, or reading its results, leaves the server holding locks.
CREATE FUNCTION end_stalled(lease_ms bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL)
  WHERE application_name = 'stepwell' AND wait_event_type = 'Client' AND backend_xid IS NOT NULL
    AND xact_start < clock_timestamp() - lease_ms * interval '0.5 ms'
    AND (datid, usesysid) = (SELECT datid, usesysid FROM pg_stat_get_activity(pg_backend_pid()));
EXCEPTION WHEN insufficient_privilege THEN NULL;
END $$;

-- Frees all of an owner's runs but some.
CREATE FUNCTION keep_only(me bigint, kept bigint[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE runs SET status = 'interrupted', owner = NULL, ready_at = updated_at
  WHERE key = ANY (ARRAY(SELECT key FROM runs WHERE owner = me AND key <> ALL (kept) ORDER BY key + 0 FOR UPDATE));
  IF FOUND THEN NOTIFY stepwell; END IF;
END $$;

-- The receipt stays if a batch may still be on its way.
CREATE FUNCTION leave(me bigint, keep_receipt boolean) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  DELETE FROM receipts WHERE owner = me AND NOT keep_receipt;
  DELETE FROM owners WHERE number = me;
  PERFORM keep_only(me, '{}');
END $$;

-- Each row has its position in `n`. width_bucket counts the skipped rows before it.
CREATE FUNCTION append_rows(run_key bigint, first_seq bigint, items jsonb, skipped integer[]) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO events
  SELECT run_key, first_seq + n - width_bucket(n, skipped), at, kind, path, nullif(role, ''), nullif(data, ''), text
  FROM jsonb_to_recordset(items) AS (n integer, at bigint, kind text, path text, role text, data text, text text)
  WHERE n <> ALL (skipped);
END $$;

CREATE FUNCTION create_run(me bigint, job jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE made bigint;
BEGIN
  INSERT INTO runs (id, workflow, tenant, definition, fingerprint, status, created_at, updated_at, owner, queue, priority)
  VALUES (job->>'id', job->>'workflow', job->>'tenant', job->>'definition', job->>'fingerprint', 'running',
          (job->'now')::bigint, (job->'now')::bigint, me, job->>'queue', (job->'priority')::bigint)
  ON CONFLICT (id) DO NOTHING RETURNING key INTO made;
  IF made IS NULL THEN RETURN '{}'; END IF;
  PERFORM append_rows(made, 0, job->'rows', '{}');
  RETURN jsonb_build_object('claimed', jsonb_build_array(jsonb_build_object('key', made, 'epoch', 1)));
END $$;

CREATE FUNCTION write_tenant_limits(tenant_name text, max_count bigint, max_cost float8) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO tenants VALUES (tenant_name, max_count, max_cost)
  ON CONFLICT (name) DO UPDATE SET concurrency = max_count, cost_per_day = max_cost;
  INSERT INTO spending VALUES (tenant_name, 0, 0) ON CONFLICT DO NOTHING;
  NOTIFY stepwell;
END $$;

-- Locks the rows of spending that a batch adds to, and returns their tenants.
CREATE FUNCTION lock_spending(jobs jsonb) RETURNS text[] LANGUAGE plpgsql AS $$ BEGIN
  RETURN ARRAY(
    SELECT tenant FROM spending
    WHERE tenant = ANY (ARRAY(SELECT jsonb_path_query(jobs, '$[*].spending ? (@.cost != 0).tenant') #>> '{}'))
      AND (SELECT cost_per_day FROM tenants WHERE name = tenant) IS NOT NULL
    ORDER BY tenant FOR UPDATE);
END $$;

-- Returns CommitResult::remaining_cost.
CREATE FUNCTION record_spending(item jsonb, locked_tenants text[]) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE tenant_name text := item->>'tenant'; today bigint := item->'day'; added float8 := item->'cost';
BEGIN
  IF added <> 0 AND tenant_name = ANY (locked_tenants) THEN
    UPDATE spending SET cost = CASE WHEN day < today THEN 0 ELSE cost END + added, day = greatest(day, today)
    WHERE tenant = tenant_name;
  END IF;
  RETURN (SELECT cost_per_day - coalesce((SELECT cost FROM spending WHERE tenant = tenant_name AND day >= today), 0)
          FROM tenants WHERE name = tenant_name);
END $$;

-- Unless has_locked_keys, a run that finishes in this batch has no waiter.
CREATE FUNCTION commit_run(job jsonb, has_locked_keys boolean, locked_tenants text[]) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
  run_key bigint := job->'run';
  run_epoch bigint := job->'epoch';
  first_seq bigint := job->'seq';
  released jsonb := job->'release';
  now_ms bigint := job->>'now';
  message_count bigint;
  entry jsonb;
  skipped integer[] := '{}';
  skipped_rows integer[] := '{}';
  woken jsonb := '[]';
  result jsonb := '{}';
BEGIN
  SELECT letters INTO message_count FROM runs WHERE key = run_key AND epoch = run_epoch AND status || '' = 'running';
  IF NOT FOUND THEN RETURN '{"fenced": true, "ended": true}'; END IF;

  IF job ? 'keyed' THEN
    FOR entry IN SELECT jsonb_array_elements(job->'keyed') LOOP
      IF apply_conditional_write(run_key, run_epoch, entry) THEN
        woken := woken || wake_first_waiters(ARRAY(SELECT jsonb_array_elements(entry->'keys')->>'name'), now_ms);
      ELSE
        skipped := skipped || (entry->'entry')::integer;
        IF entry ? 'n' THEN skipped_rows := skipped_rows || (entry->'n')::integer; END IF;
      END IF;
      IF entry ? 'leave_path' THEN woken := woken || remove_waiters(run_key, entry->>'leave_path', now_ms); END IF;
    END LOOP;
    result := jsonb_build_object('skipped', skipped, 'woken', woken);
  END IF;
  IF job->'rows' <> '[]' THEN PERFORM append_rows(run_key, first_seq, job->'rows', skipped_rows); END IF;
  IF job ? 'spending' THEN
    result := result || jsonb_build_object('remaining_cost', record_spending(job->'spending', locked_tenants));
  END IF;

  IF message_count > (job->'read')::bigint THEN
    RETURN result || jsonb_build_object('letters', read_inbox(run_key, (job->'read')::bigint));
  END IF;
  IF released IS NULL THEN RETURN result; END IF;
  PERFORM append_rows(run_key, first_seq, jsonb_build_array(released->'row'), skipped_rows);
  UPDATE runs SET status = released->>'status', owner = NULL, updated_at = (released->'row'->'at')::bigint,
                  ready_at = (released->'ready_at')::bigint, wake_at = (released->'wake_at')::bigint,
                  queue = coalesce(released->>'queue', queue)
  WHERE key = run_key;
  IF released ? 'is_finished' THEN
    IF has_locked_keys THEN
      result := result || jsonb_build_object('woken', woken || remove_waiters(run_key, NULL, now_ms));
    END IF;
  ELSIF released ? 'ready_at' OR (released->'wake_at')::bigint <= now_ms THEN
    NOTIFY stepwell;
  ELSIF EXISTS (SELECT FROM waiters WHERE run + 0 = run_key AND woken_at IS NOT NULL) THEN
    NOTIFY stepwell;
  END IF;
  RETURN result || '{"ended": true}';
END $$;

CREATE FUNCTION abandon_claim(run_key bigint, run_epoch bigint, now_ms bigint, delay_ms bigint) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
  UPDATE runs SET status = 'interrupted', owner = NULL, updated_at = now_ms,
                  ready_at = CASE WHEN delay_ms = 0 THEN now_ms END, wake_at = now_ms + nullif(delay_ms, 0)
  WHERE key = run_key AND epoch = run_epoch AND status || '' = 'running';
  NOTIFY stepwell;
END $$;

CREATE FUNCTION send_message(run_key bigint, message_name text, message_body text, now_ms bigint) RETURNS boolean
LANGUAGE plpgsql AS $$ BEGIN
  UPDATE runs SET letters = letters + 1
  WHERE key = run_key AND status <> 'pruned' AND NOT EXISTS (
    SELECT FROM inbox WHERE run + 0 = run_key AND left(name, 256) = left(message_name, 256) AND name = message_name);
  IF NOT FOUND THEN RETURN false; END IF;
  INSERT INTO inbox VALUES (
    run_key, coalesce((SELECT number FROM inbox WHERE run = run_key ORDER BY number DESC LIMIT 1), 0) + 1,
    message_name, message_body);
  PERFORM mark_ready(run_key, now_ms);
  NOTIFY stepwell;
  RETURN true;
END $$;

-- Raises an error unless the server takes writes. The probe is rolled back, and is too large for one page's free space.
CREATE FUNCTION check_writable(writes_probe boolean) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF current_setting('transaction_read_only')::boolean THEN RAISE 'the server is read-only'; END IF;
  IF NOT writes_probe THEN RETURN; END IF;
  BEGIN
    INSERT INTO events SELECT -pg_backend_pid(), n, 0, '', '', NULL, NULL, repeat('x', 1024) FROM generate_series(1, 256) AS n;
    RAISE 'roll back the probe';
  EXCEPTION WHEN raise_exception THEN NULL;
  END;
END $$;

CREATE FUNCTION prune_runs(after_key bigint, cutoff bigint, most bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE doomed bigint[] := ARRAY(
  SELECT key FROM runs WHERE key > after_key AND status || '' IN ('succeeded', 'failed', 'cancelled')
    AND updated_at <= cutoff AND wake_at IS NULL AND ready_at IS NULL
  ORDER BY key LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
  DELETE FROM events WHERE run = ANY (doomed);
  DELETE FROM inbox WHERE run = ANY (doomed);
  UPDATE runs SET status = 'pruned', definition = '', queue = '', fingerprint = '', letters = 0
  WHERE key = ANY (doomed);
  RETURN to_jsonb(doomed);
END $$;

CREATE FUNCTION prune_rest(now_ms bigint) RETURNS void LANGUAGE plpgsql SET enable_seqscan = on AS $$
DECLARE unused text[] := ARRAY(SELECT hash FROM definitions EXCEPT SELECT definition FROM runs);
BEGIN
  -- Only this takes the lock that holds up creations, and it takes it before any other.
  IF cardinality(unused) > 0 THEN
    PERFORM pg_advisory_xact_lock(1400133477, 1);
    DELETE FROM definitions WHERE hash IN (SELECT unnest(unused) EXCEPT SELECT definition FROM runs);
  END IF;
  DELETE FROM keys WHERE name = ANY (ARRAY(SELECT name FROM keys WHERE expires_at <= now_ms FOR UPDATE SKIP LOCKED));
  DELETE FROM receipts WHERE owner = ANY (ARRAY(
    SELECT owner FROM receipts WHERE at < now() - interval '30 days' AND owner NOT IN (SELECT number FROM owners)
    FOR UPDATE SKIP LOCKED));
  DELETE FROM owners WHERE number = ANY (ARRAY(
    SELECT number FROM owners WHERE renewed_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED));
END $$;

-- Does the creations and then the other jobs, and returns their results in that order. Two batches cannot deadlock, as
-- each waits for its locks in one order: its receipt, its lease, definitions, new ids, runs, keys, spending,
-- each sorted. It may then wait for a waiter's row, but only on a claim of due runs, which is last in its batch and
-- never waits.
-- NULL if the batch that was last acknowledged is not here, as after a restore: the caller's claims mean nothing then.
CREATE FUNCTION write_batch(me bigint, lease_ms bigint, number_ bigint, acknowledged bigint, bodies jsonb,
                            creations jsonb, jobs jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  receipt receipts;
  job jsonb;
  names text[];
  locked_tenants text[] := '{}';
  run_key bigint;
  now_ms bigint;
  result jsonb;
  done jsonb[] := '{}';
BEGIN
  -- This waits for an earlier try that is still running. As it writes, a repeat waits for the disk too.
  INSERT INTO receipts VALUES (me, 0, now()) ON CONFLICT (owner) DO UPDATE SET at = now() RETURNING * INTO receipt;
  IF receipt.batch >= number_ THEN RETURN receipt.results; END IF;
  IF receipt.batch < acknowledged THEN
    PERFORM keep_only(me, '{}');
    RETURN NULL;
  END IF;
  IF NOT EXISTS (SELECT FROM live_owners WHERE number = me) THEN PERFORM renew(me, lease_ms); END IF;

  IF creations <> '[]' THEN
    PERFORM pg_advisory_xact_lock_shared(1400133477, 1);
    INSERT INTO definitions SELECT key, value FROM jsonb_each_text(bodies) ORDER BY key COLLATE "C" ON CONFLICT DO NOTHING;
    FOR job IN SELECT jsonb_array_elements(creations) LOOP done := done || create_run(me, job); END LOOP;
  END IF;

  IF jobs <> '[]' THEN
    PERFORM FROM runs WHERE key = ANY (ARRAY(SELECT jsonb_path_query(jobs, '$[*].run')::bigint)) ORDER BY key FOR UPDATE;
  END IF;
  names := lock_keys(creations, jobs);
  IF jobs @? '$[*].spending ? (@.cost != 0)' THEN locked_tenants := lock_spending(jobs); END IF;

  IF names <> '{}' THEN
    FOR job, run_key IN
      SELECT creation, (done[n]->'claimed'->0->'key')::bigint
      FROM jsonb_array_elements(creations) WITH ORDINALITY AS numbered (creation, n)
      WHERE creation ? 'key_queue' AND done[n] ? 'claimed' ORDER BY (creation->'call_index')::integer
    LOOP
      PERFORM enqueue_waiter(job->>'key_queue', run_key, '');
    END LOOP;
  END IF;

  FOR job IN SELECT jsonb_array_elements(jobs) LOOP
    run_key := job->>'run';
    now_ms := job->>'now';
    result := '{}';
    CASE job->>'op'
      WHEN 'commit' THEN result := commit_run(job, names <> '{}', locked_tenants);
      WHEN 'claim' THEN result := jsonb_build_object('claimed', acquire_claim(me, run_key, now_ms));
      WHEN 'claim_due' THEN result := claim_due_runs(me, job);
      WHEN 'post' THEN result := to_jsonb(send_message(run_key, job->>'name', job->>'body', now_ms));
      WHEN 'write_key' THEN result := to_jsonb(compare_and_set_keys(job->'keys'));
      WHEN 'abandon' THEN PERFORM abandon_claim(run_key, (job->'epoch')::bigint, now_ms, (job->'delay')::bigint);
      WHEN 'keep' THEN PERFORM keep_only(me, ARRAY(SELECT jsonb_array_elements(job->'runs')::bigint));
      WHEN 'prune' THEN result := prune_runs((job->'after')::bigint, (job->'cutoff')::bigint, (job->'limit')::bigint);
    END CASE;
    done := done || result;
  END LOOP;

  IF names <> '{}' THEN DELETE FROM keys WHERE name = ANY (names) AND value = ''; END IF;
  result := to_jsonb(done);
  UPDATE receipts SET batch = number_, results = result WHERE owner = me;
  RETURN result;
END $$;
)sql";

// The searches step from one value of an index's first columns to the next, and read only the start of each.
const std::string_view search_routines = R"sql(
-- Reads backwards from the newest message, because OFFSET would step over each earlier one.
CREATE FUNCTION read_inbox(run_key bigint, skipped_count bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN to_jsonb(ARRAY(
    SELECT jsonb_build_array(name, body)
    FROM (SELECT * FROM inbox WHERE run = run_key ORDER BY number DESC
          LIMIT greatest((SELECT letters FROM runs WHERE key = run_key) - skipped_count, 0)) AS newest
    ORDER BY number));
END $$;

-- False for every owner during the grace period after a gap in the renewals of me; see renew.
CREATE FUNCTION is_owner_dead(me bigint, other bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$ BEGIN
  RETURN other <> me AND NOT EXISTS (SELECT FROM live_owners WHERE number = other) AND NOT EXISTS (
    SELECT FROM owners
    WHERE number = me AND (wary_until > statement_timestamp() OR renewed_at + lease / 2 < statement_timestamp()));
END $$;

CREATE FUNCTION dead_owners(me bigint) RETURNS SETOF bigint LANGUAGE plpgsql STABLE AS $$
DECLARE seen bigint := 0;
BEGIN
  LOOP
    SELECT owner INTO seen FROM runs WHERE owner > seen ORDER BY owner LIMIT 1;
    EXIT WHEN NOT FOUND;
    IF is_owner_dead(me, seen) THEN RETURN NEXT seen; END IF;
  END LOOP;
END $$;

CREATE FUNCTION keys_by_facets(statuses text[], of_tenant text, of_workflow text, below bigint, most integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE state text; flow text; more bigint[]; newest bigint[] := '{}';
BEGIN
  FOREACH state IN ARRAY statuses LOOP
    flow := coalesce(of_workflow, '');
    LOOP
      IF of_tenant IS NULL THEN
        SELECT workflow INTO flow FROM runs WHERE status = state AND workflow >= flow ORDER BY workflow, key + 0 LIMIT 1;
      ELSE
        SELECT workflow INTO flow FROM runs WHERE tenant = of_tenant AND status = state AND workflow >= flow
        ORDER BY workflow, key - 0 LIMIT 1;
      END IF;
      EXIT WHEN NOT FOUND OR flow <> of_workflow;
      IF of_tenant IS NULL THEN
        more := ARRAY(SELECT key FROM runs WHERE status = state AND workflow = flow
                        AND key + 0 < below AND key + 0 > coalesce(newest[most], 0) ORDER BY key + 0 DESC LIMIT most);
      ELSE
        more := ARRAY(SELECT key FROM runs WHERE tenant = of_tenant AND status = state AND workflow = flow
                        AND key - 0 < below AND key - 0 > coalesce(newest[most], 0) ORDER BY key - 0 DESC LIMIT most);
      END IF;
      IF more <> '{}' THEN newest := ARRAY(SELECT unnest(newest || more) ORDER BY 1 DESC LIMIT most); END IF;
      flow := flow || chr(1);
    END LOOP;
  END LOOP;
  RETURN newest;
END $$;

CREATE FUNCTION keys_by_prefix(prefix text, below bigint, most integer) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE block bigint := (SELECT least(below, coalesce(max(key), 0)) >> 12 FROM runs); newest bigint[] := '{}';
BEGIN
  WHILE block >= 0 AND cardinality(newest) < most LOOP
    newest := newest || ARRAY(
      SELECT key FROM runs WHERE key >> 12 = block AND id || '' >= prefix AND id || '' < prefix || chr(1114111)
        AND key * 1 < below ORDER BY key * 1 DESC LIMIT most - cardinality(newest));
    block := block - 1;
  END LOOP;
  RETURN newest;
END $$;
)sql";

}  // namespace stepwell::storage::postgres
