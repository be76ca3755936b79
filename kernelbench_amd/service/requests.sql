-- Schema 1 of requests.sqlite. The server runs this whenever it starts.
PRAGMA synchronous = FULL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE IF NOT EXISTS requests (
    -- Never used twice, so that a late result cannot land on a request that has replaced its own.
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL UNIQUE,
    code_digest TEXT NOT NULL,
    priority INTEGER NOT NULL,  -- 0 goes first.
    state TEXT NOT NULL DEFAULT 'pending',  -- Or 'processing', or 'done'.
    submitted_s REAL NOT NULL,  -- Unix times.
    completed_s REAL,
    request TEXT NOT NULL,  -- JSON.
    result TEXT  -- A row, as in results.jsonl.
);
CREATE INDEX IF NOT EXISTS queue ON requests (state, priority, number);
-- An earlier server was stopped in the middle of these.
UPDATE requests SET state = 'pending' WHERE state = 'processing';
PRAGMA user_version = 1;
COMMIT;
