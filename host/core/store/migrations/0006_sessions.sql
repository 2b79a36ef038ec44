CREATE TABLE sessions (
    sha256 TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    -- Of the API token that it was opened with, so that revoking the token ends it.
    token_sha256 TEXT,
    expires_at BIGINT NOT NULL
);
