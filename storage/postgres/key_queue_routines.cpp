// The routines for keys and their queues. A batch locks a key's row in `keys` before it changes the key's queue, and
// never locks the run of a waiter that it wakes. A waiter is idle unless its `blocked_epoch` is the epoch of its run,
// so a claim need not write it.
#include "postgres/format.hpp"

namespace stepwell::storage::postgres {

const std::string_view key_queue_routines = R"sql(
-- The waiters of run_key that AtomicWrite::leave_path describes, or all of them if leave_path is NULL.
CREATE FUNCTION find_waiters(run_key bigint, leave_path text) RETURNS SETOF waiters LANGUAGE plpgsql STABLE AS $$ BEGIN
  IF leave_path <> '' THEN
    -- '0' is the character after '/'.
    RETURN QUERY SELECT * FROM waiters
    WHERE run = run_key AND left(path, 256) BETWEEN left(leave_path, 256) AND left(leave_path || '0', 256)
      AND starts_with(path || '/', leave_path || '/');
  ELSE
    RETURN QUERY SELECT * FROM waiters WHERE run = run_key AND (leave_path IS NULL OR path <> '');
  END IF;
END $$;

-- Locks and returns the keys that a batch may write, or whose queues it may join or leave. Each gets a row, with an
-- empty value if it has no entry. The runs of jobs must be locked, so that their waiters do not change.
CREATE FUNCTION lock_keys(creations jsonb, jobs jsonb) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE names text[] := '{}';
BEGIN
  IF jobs @? '$[*].release.is_finished' THEN
    names := ARRAY(SELECT name FROM waiters WHERE run = ANY (ARRAY(
      SELECT jsonb_path_query(jobs, '$[*] ? (exists(@.release.is_finished)).run')::bigint)));
  END IF;
  IF creations @? '$[*].key_queue' OR jobs @? '$[*].keyed' OR jobs @? '$[*].keys' THEN
    names := names || ARRAY(
      SELECT jsonb_path_query(creations, '$[*].key_queue') #>> '{}'
      UNION ALL SELECT jsonb_path_query(jobs, '$[*].keys[*].name') #>> '{}'
      UNION ALL SELECT jsonb_path_query(jobs, '$[*].keyed[*].keys[*].name') #>> '{}'
      UNION ALL SELECT jsonb_path_query(jobs, '$[*].keyed[*].join.name') #>> '{}'
      UNION ALL SELECT name
      FROM jsonb_array_elements(jobs) AS job, jsonb_path_query(job, '$.keyed[*].leave_path') AS leave_path,
           find_waiters((job->'run')::bigint, leave_path #>> '{}'));
  END IF;
  IF names <> '{}' THEN
    INSERT INTO keys SELECT DISTINCT name COLLATE "C", NULL::bigint, '' FROM unnest(names) AS name ORDER BY 1
    ON CONFLICT (name) DO UPDATE SET value = '' WHERE false;
  END IF;
  RETURN names;
END $$;

-- Applies all of writes, or none and returns false if any does not have its expected value.
CREATE FUNCTION compare_and_set_keys(writes jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE item jsonb;
BEGIN
  FOR item IN SELECT jsonb_array_elements(writes) LOOP
    IF item->>'expected' <> (SELECT value FROM keys WHERE name = item->>'name') THEN RETURN false; END IF;
  END LOOP;
  FOR item IN SELECT jsonb_array_elements(writes) LOOP
    UPDATE keys SET value = item->>'value', expires_at = (item->>'expires')::bigint WHERE name = item->>'name';
  END LOOP;
  RETURN true;
END $$;

-- Appends an idle waiter to the queue of key_name, unless it is there. Returns its number.
CREATE FUNCTION enqueue_waiter(key_name text, run_key bigint, waiter_path text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE waiter_number bigint;
BEGIN
  SELECT number INTO waiter_number FROM waiters
  WHERE run = run_key AND left(path, 256) = left(waiter_path, 256) AND path = waiter_path AND name || '' = key_name;
  IF FOUND THEN RETURN waiter_number; END IF;
  SELECT number INTO waiter_number FROM waiters WHERE name = key_name ORDER BY number DESC LIMIT 1;
  waiter_number := coalesce(waiter_number, 0) + 1;
  INSERT INTO waiters (name, number, run, path) VALUES (key_name, waiter_number, run_key, waiter_path);
  RETURN waiter_number;
END $$;

-- Applies the join and the keys of an AtomicWrite. Returns false if the write is skipped.
CREATE FUNCTION apply_conditional_write(run_key bigint, run_epoch bigint, entry jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE key_name text := entry->'join'->>'name'; waiter_number bigint; is_applied boolean; new_epoch bigint := run_epoch;
BEGIN
  IF key_name IS NULL THEN RETURN compare_and_set_keys(entry->'keys'); END IF;
  waiter_number := enqueue_waiter(key_name, run_key, entry->'join'->>'path');
  is_applied := waiter_number = (SELECT number FROM waiters WHERE name = key_name ORDER BY number LIMIT 1);
  IF is_applied THEN is_applied := compare_and_set_keys(entry->'keys'); END IF;
  IF is_applied AND entry->'keys' @> jsonb_build_array(jsonb_build_object('name', key_name)) THEN new_epoch := NULL; END IF;
  UPDATE waiters SET blocked_epoch = new_epoch, woken_at = NULL
  WHERE name = key_name AND number = waiter_number AND (blocked_epoch IS DISTINCT FROM new_epoch OR woken_at IS NOT NULL);
  RETURN is_applied;
END $$;

-- Wakes the first waiter of each of key_names, if it is blocked, and returns those as a JSON array.
CREATE FUNCTION wake_first_waiters(key_names text[], now_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE key_name text; waiter jsonb; woken jsonb := '[]';
BEGIN
  FOREACH key_name IN ARRAY key_names LOOP
    UPDATE waiters SET woken_at = now_ms
    WHERE name = key_name AND number = (SELECT number FROM waiters WHERE name = key_name ORDER BY number LIMIT 1)
      AND woken_at IS NULL AND blocked_epoch = (SELECT epoch FROM runs WHERE key = run)
    RETURNING jsonb_build_object('run', run, 'path', path) INTO waiter;
    CONTINUE WHEN NOT FOUND;
    woken := woken || waiter;
    NOTIFY stepwell;
  END LOOP;
  RETURN woken;
END $$;

-- Removes the waiters that find_waiters returns, and returns those that this wakes.
CREATE FUNCTION remove_waiters(run_key bigint, leave_path text, now_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE waiter waiters; key_names text[] := '{}';
BEGIN
  FOR waiter IN SELECT * FROM find_waiters(run_key, leave_path) LOOP
    DELETE FROM waiters WHERE name = waiter.name AND number = waiter.number;
    key_names := key_names || waiter.name;
  END LOOP;
  RETURN wake_first_waiters(key_names, now_ms);
END $$;
)sql";

}  // namespace stepwell::storage::postgres
