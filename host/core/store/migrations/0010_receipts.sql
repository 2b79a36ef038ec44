-- The signed receipts of fixes. `commit_id` is null for a patch that was not pushed.
CREATE TABLE receipts (
    run_id TEXT NOT NULL,
    call_number BIGINT NOT NULL,
    root TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    repository TEXT NOT NULL,
    commit_id TEXT,
    issued_at BIGINT NOT NULL,
    envelope TEXT NOT NULL,
    PRIMARY KEY (run_id, call_number)
);
CREATE INDEX receipts_by_root ON receipts (root);
CREATE INDEX receipts_by_commit ON receipts (commit_id);
