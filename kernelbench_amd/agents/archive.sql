CREATE TABLE tasks (
    digest TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    source TEXT NOT NULL
);

CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    search TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks,
    step TEXT NOT NULL,
    role TEXT NOT NULL,
    model TEXT NOT NULL,
    prompt TEXT NOT NULL,
    reply TEXT NOT NULL,
    is_cut_off INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (search, task, step)
);

CREATE TABLE candidates (
    id INTEGER PRIMARY KEY,
    search TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks,
    step TEXT NOT NULL,
    generation INTEGER,
    parent INTEGER REFERENCES candidates,
    call INTEGER REFERENCES calls,
    entry TEXT NOT NULL,
    files TEXT NOT NULL,
    digest TEXT NOT NULL,
    screener_score REAL,
    skipped TEXT,
    status TEXT,
    speedup REAL,
    device TEXT,
    result TEXT,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (search, task, step, digest)
);

CREATE INDEX candidates_by_status ON candidates (status, task, speedup);

CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL,
    last_candidate INTEGER NOT NULL REFERENCES candidates,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

-- An archive from the first release gets the rest when a search next writes to it.

ALTER TABLE calls ADD COLUMN reasoning_tokens INTEGER NOT NULL DEFAULT 0;

ALTER TABLE calls ADD COLUMN is_filtered INTEGER NOT NULL DEFAULT 0;

CREATE TABLE lost_calls (
    id INTEGER PRIMARY KEY,
    search TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks,
    step TEXT NOT NULL,
    role TEXT NOT NULL,
    model TEXT NOT NULL,
    reason TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
