CREATE TABLE agent_spend (
    root TEXT NOT NULL,
    run_id TEXT NOT NULL,
    call_number BIGINT NOT NULL,
    -- Millionths of a dollar: the agent's whole budget, until it has ended.
    amount BIGINT NOT NULL,
    PRIMARY KEY (root, run_id, call_number)
);
