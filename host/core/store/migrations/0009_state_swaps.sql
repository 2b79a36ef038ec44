-- The compare-and-set calls that took effect, so that one that is repeated after a crash does not
-- take its own write for another run's.
CREATE TABLE plugin_state_swaps (
    run_id TEXT NOT NULL,
    call_number BIGINT NOT NULL,
    root TEXT NOT NULL,
    PRIMARY KEY (run_id, call_number)
);
CREATE INDEX plugin_state_swaps_by_root ON plugin_state_swaps (root);
