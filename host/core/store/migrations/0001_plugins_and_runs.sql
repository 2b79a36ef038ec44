-- Times are milliseconds since the Unix epoch.

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    archived_at BIGINT
);

-- Every valid component ever seen, so that any run can be replayed.
CREATE TABLE components (
    digest TEXT PRIMARY KEY,
    manifest TEXT NOT NULL,
    added_at BIGINT NOT NULL,
    body BLOB NOT NULL
);

CREATE TABLE approvals (
    digest TEXT PRIMARY KEY REFERENCES components (digest),
    approved_by TEXT NOT NULL,
    approved_at BIGINT NOT NULL
);

-- A name keeps its row, and so stays disabled, when its file is deleted.
CREATE TABLE plugins (
    name TEXT PRIMARY KEY,
    digest TEXT REFERENCES components (digest),
    file TEXT,
    disabled_at BIGINT
);

CREATE TABLE audit (
    run_id TEXT NOT NULL,
    call_number BIGINT NOT NULL,
    root TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    plugin TEXT,
    digest TEXT,
    phase TEXT,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    -- The budget that the call drew on, and how many had drawn on it by then.
    budget TEXT NOT NULL,
    spent BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    -- Of the phase, action and target. A step that is lost and run again may give one number to
    -- another call, which then gets a record of its own.
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (run_id, call_number, fingerprint)
);
CREATE INDEX audit_by_root ON audit (root, budget, spent);

CREATE TABLE blobs (
    root TEXT NOT NULL,
    digest TEXT NOT NULL,
    stored_at BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (root, digest)
);

CREATE TABLE run_events (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL,
    run_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (run_id, number)
);
CREATE INDEX run_events_by_root ON run_events (root, position);

CREATE TABLE semaphore_tickets (
    run_id TEXT NOT NULL,
    call_number BIGINT NOT NULL,
    workflow_id TEXT NOT NULL,
    semaphore TEXT NOT NULL,
    place BIGINT NOT NULL,
    permits BIGINT NOT NULL,
    -- The Temporal activity to complete when the ticket's turn comes.
    task_token BLOB,
    PRIMARY KEY (run_id, call_number),
    UNIQUE (semaphore, place)
);
