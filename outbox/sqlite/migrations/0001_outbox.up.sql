-- +goose Up
-- Times are microseconds since 1970, by the database's clock. nice is the priority, negated.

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
    nice       INTEGER NOT NULL DEFAULT 0,
    alone      INTEGER NOT NULL DEFAULT 0,
    name       TEXT NOT NULL,
    job_id     BLOB,
    mutex_keys BLOB,
    line       BLOB,
    error      TEXT,
    metadata   BLOB,
    payload    BLOB NOT NULL
);

CREATE INDEX IF NOT EXISTS holdfast_jobs_queue ON holdfast_jobs (state, name, nice, due_at) WHERE state < 2;

CREATE INDEX IF NOT EXISTS holdfast_jobs_parked ON holdfast_jobs (name, nice, due_at) WHERE state = 2;

CREATE INDEX IF NOT EXISTS holdfast_jobs_running ON holdfast_jobs (worker) WHERE state = 3;

CREATE INDEX IF NOT EXISTS holdfast_jobs_line ON holdfast_jobs (line, nice, due_at) WHERE line IS NOT NULL AND state <> 3;

CREATE TABLE IF NOT EXISTS holdfast_history (
    expires_at  INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    crashes     INTEGER NOT NULL,
    outcome     INTEGER NOT NULL,
    nice        INTEGER NOT NULL,
    name        TEXT NOT NULL,
    job_id      BLOB,
    mutex_keys  BLOB,
    error       TEXT,
    metadata    BLOB,
    payload     BLOB NOT NULL,
    PRIMARY KEY (expires_at, id)
);

CREATE INDEX IF NOT EXISTS holdfast_history_shelf ON holdfast_history (name, outcome, id);

CREATE TABLE IF NOT EXISTS holdfast_errors (
    id        INTEGER NOT NULL,
    failed_at INTEGER NOT NULL,
    attempt   INTEGER NOT NULL,
    error     TEXT NOT NULL,
    PRIMARY KEY (id, failed_at, attempt)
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
    look_at   INTEGER NOT NULL DEFAULT 0,
    mutex_key BLOB PRIMARY KEY,
    gate      BLOB
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS holdfast_keys_look ON holdfast_keys (look_at, mutex_key);

CREATE TABLE IF NOT EXISTS holdfast_workers (
    id         INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    last_claim INTEGER NOT NULL,
    label      TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS holdfast_handlers (
    worker INTEGER NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (name, worker)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdfast_cancels (
    worker INTEGER NOT NULL,
    claim  INTEGER NOT NULL,
    id     INTEGER NOT NULL,
    PRIMARY KEY (worker, claim, id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdfast_pauses (
    paused_at INTEGER NOT NULL,
    name      TEXT NOT NULL PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holdfast_schedules (
    next_at    INTEGER NOT NULL,
    last_at    INTEGER NOT NULL DEFAULT 0,
    last_job   INTEGER NOT NULL DEFAULT 0,
    worker     INTEGER NOT NULL,
    id         BLOB NOT NULL PRIMARY KEY,
    expression TEXT NOT NULL,
    zone       TEXT NOT NULL
) WITHOUT ROWID;

INSERT INTO holdfast_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
