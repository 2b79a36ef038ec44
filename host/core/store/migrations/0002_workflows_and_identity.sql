-- A user is an issuer and a subject. `role_seen_at` is null where no provider vouches for the role.
ALTER TABLE users ADD COLUMN issuer TEXT NOT NULL DEFAULT 'airlock';
ALTER TABLE users ADD COLUMN subject TEXT;
ALTER TABLE users ADD COLUMN email TEXT;
ALTER TABLE users ADD COLUMN display_name TEXT;
ALTER TABLE users ADD COLUMN username TEXT;
ALTER TABLE users ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN last_login BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN role_seen_at BIGINT;
UPDATE users SET subject = id;
CREATE UNIQUE INDEX users_by_identity ON users (issuer, subject);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    user_id TEXT NOT NULL REFERENCES users (id),
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Workflows, roles, reports, tools, skills and their sets. `state` is what has no versions.
CREATE TABLE documents (
    kind TEXT NOT NULL,
    parent TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    state TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    updated_by TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, parent, id)
);
CREATE INDEX documents_by_name ON documents (kind, name);
CREATE UNIQUE INDEX roles_by_name ON documents (name) WHERE kind = 'role';

CREATE TABLE document_versions (
    kind TEXT NOT NULL,
    parent TEXT NOT NULL,
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    comment TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, parent, id, version)
);

-- Small JSON values, each with one kind of writer: a workflow's last run, the state of its
-- schedule, the syncs that it has handled, and facts about the installation.
CREATE TABLE notes (
    topic TEXT NOT NULL,
    subject TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (topic, subject)
);

CREATE INDEX audit_by_time ON audit (recorded_at);
ALTER TABLE run_events ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0;
