-- The ledger. `body` is the whole finding as JSON, and the other columns are copies to search by.
CREATE TABLE findings (
    id BIGINT PRIMARY KEY,
    repo TEXT NOT NULL,
    package_key TEXT NOT NULL,
    state TEXT NOT NULL,
    severity TEXT NOT NULL,
    urgency BIGINT NOT NULL,
    opened_at BIGINT NOT NULL,
    -- 0 if no plugin has reported on it.
    attempted_at BIGINT NOT NULL,
    -- When its acceptance runs out, or 0.
    expires_at BIGINT NOT NULL,
    turn TEXT NOT NULL,
    -- 1 if only plugins have reported it.
    is_plugins BIGINT NOT NULL,
    -- Each between commas.
    sources TEXT NOT NULL,
    search TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX findings_by_package ON findings (repo, package_key);
-- It holds all that a list filters and sorts by, so that only the findings on a page are read.
-- `repo` comes before the date, or each finding of an import would be written to another page of it.
CREATE INDEX findings_for_lists ON findings (state, severity, repo, opened_at, urgency, search, id);
CREATE INDEX findings_by_expiry ON findings (expires_at) WHERE expires_at > 0;

CREATE TABLE finding_events (
    finding BIGINT NOT NULL,
    number BIGINT NOT NULL,
    run TEXT NOT NULL,
    -- Millionths of a dollar.
    spend BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (finding, number)
);
CREATE INDEX finding_events_by_run ON finding_events (run) WHERE spend > 0;

-- `week` is a Monday, as YYYY-MM-DD.
CREATE TABLE finding_tallies (
    week TEXT NOT NULL,
    severity TEXT NOT NULL,
    repo TEXT NOT NULL,
    opened BIGINT NOT NULL,
    fixed BIGINT NOT NULL,
    seconds_to_fix BIGINT NOT NULL,
    spend BIGINT NOT NULL,
    PRIMARY KEY (repo, week, severity)
);

-- `last_scan` is the scan's own note of what it has read. It is empty if a scan is needed.
CREATE TABLE finding_repositories (
    repo TEXT PRIMARY KEY,
    last_scan TEXT NOT NULL
);

-- The operator's feeds. `probability` is in millionths.
CREATE TABLE exploits (
    cve TEXT NOT NULL,
    feed TEXT NOT NULL,
    probability BIGINT NOT NULL,
    PRIMARY KEY (cve, feed)
);

-- A month's spend outlasts the retention of its runs. `month` is YYYY-MM, in UTC.
CREATE TABLE monthly_spend (
    month TEXT PRIMARY KEY,
    amount BIGINT NOT NULL
);
ALTER TABLE agent_spend ADD COLUMN month TEXT NOT NULL DEFAULT '';
