-- +goose Up
-- Times are microseconds since 1970, by the database's clock.

CREATE TABLE IF NOT EXISTS holdfast_schema (version INTEGER PRIMARY KEY);

CREATE TABLE IF NOT EXISTS holdfast_jobs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    due_at     INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    worker     INTEGER NOT NULL DEFAULT 0,
    claim      INTEGER NOT NULL DEFAULT 0,
    attempts   INTEGER NOT NULL DEFAULT 0,
    crashes    INTEGER NOT NULL DEFAULT 0,
    state      INTEGER NOT NULL,
    alone      INTEGER NOT NULL DEFAULT 0,
    name       TEXT NOT NULL,
    job_id     BLOB,
    mutex_keys BLOB,
    line       BLOB,
    error      TEXT,
    payload    BLOB NOT NULL
);

CREATE INDEX IF NOT EXISTS holdfast_jobs_queue ON holdfast_jobs (state, name, due_at) WHERE state < 2;

CREATE INDEX IF NOT EXISTS holdfast_jobs_running ON holdfast_jobs (worker) WHERE state = 3;

CREATE INDEX IF NOT EXISTS holdfast_jobs_line ON holdfast_jobs (line, due_at) WHERE line IS NOT NULL AND state <> 3;

CREATE TABLE IF NOT EXISTS holdfast_history (
    expires_at  INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    crashes     INTEGER NOT NULL,
    failed      INTEGER NOT NULL,
    name        TEXT NOT NULL,
    job_id      BLOB,
    mutex_keys  BLOB,
    error       TEXT,
    payload     BLOB NOT NULL,
    PRIMARY KEY (expires_at, id)
);

CREATE TABLE IF NOT EXISTS holdfast_job_ids (
    id     INTEGER NOT NULL,
    name   TEXT NOT NULL,
    job_id BLOB NOT NULL,
    PRIMARY KEY (name, job_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdfast_keys (
    worker    INTEGER NOT NULL DEFAULT 0,
    claim     INTEGER NOT NULL DEFAULT 0,
    mutex_key BLOB PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdfast_workers (
    id         INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    last_claim INTEGER NOT NULL,
    label      TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdfast_handlers (
    worker INTEGER NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (name, worker)
) WITHOUT ROWID;

INSERT INTO holdfast_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
