CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    -- The holder counts it up for as long as it lives.
    beat BIGINT NOT NULL
);
