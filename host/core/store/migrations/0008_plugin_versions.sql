-- What each name has served, for a rollback.
CREATE TABLE plugin_versions (
    name TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES components (digest),
    served_at BIGINT NOT NULL,
    rolled_back_at BIGINT,
    PRIMARY KEY (name, digest)
);
INSERT INTO plugin_versions (name, digest, served_at) SELECT name, digest, 0 FROM plugins WHERE digest IS NOT NULL;
