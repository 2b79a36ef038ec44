CREATE TABLE chat_sessions (
    thread_id TEXT PRIMARY KEY,
    -- One user, or two joined by `+`.
    user_id TEXT NOT NULL,
    root TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    title TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- A session that has no `ending` by then has lost its worker.
    deadline BIGINT NOT NULL,
    ending TEXT
);
CREATE INDEX chat_sessions_by_time ON chat_sessions (created_at);
CREATE INDEX chat_sessions_by_root ON chat_sessions (root);

CREATE TABLE chat_messages (
    thread_id TEXT NOT NULL REFERENCES chat_sessions (thread_id),
    number BIGINT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (thread_id, number)
);
