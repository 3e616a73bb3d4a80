-- +goose Up
-- Times are microseconds since 1970, by the database's clock. nice is the priority, negated.

CREATE TABLE IF NOT EXISTS holdfast_schema (version INTEGER PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_jobs (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    due_at     BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    worker     BIGINT NOT NULL DEFAULT 0,
    claim      BIGINT NOT NULL DEFAULT 0,
    attempts   INTEGER NOT NULL DEFAULT 0,
    crashes    INTEGER NOT NULL DEFAULT 0,
    state      TINYINT NOT NULL,
    nice       TINYINT NOT NULL DEFAULT 0,
    alone      BOOLEAN NOT NULL DEFAULT FALSE,
    name       VARBINARY(255) NOT NULL,
    job_id     VARBINARY(255),
    mutex_keys VARBINARY(2600),
    line       VARBINARY(255),
    error      BLOB,
    metadata   BLOB,
    payload    LONGBLOB NOT NULL,
    INDEX queue (state, name, nice, due_at, id),
    INDEX line (line, nice, due_at, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_history (
    expires_at  BIGINT NOT NULL,
    id          BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    attempts    INTEGER NOT NULL,
    crashes     INTEGER NOT NULL,
    outcome     TINYINT NOT NULL,
    nice        TINYINT NOT NULL,
    name        VARBINARY(255) NOT NULL,
    job_id      VARBINARY(255),
    mutex_keys  VARBINARY(2600),
    error       BLOB,
    metadata    BLOB,
    payload     LONGBLOB NOT NULL,
    PRIMARY KEY (expires_at, id),
    INDEX shelf (name, outcome, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_errors (
    id        BIGINT NOT NULL,
    failed_at BIGINT NOT NULL,
    attempt   INTEGER NOT NULL,
    error     BLOB NOT NULL,
    PRIMARY KEY (id, failed_at, attempt)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_job_ids (
    id     BIGINT NOT NULL,
    name   VARBINARY(255) NOT NULL,
    job_id VARBINARY(255) NOT NULL,
    PRIMARY KEY (name, job_id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_keys (
    worker    BIGINT NOT NULL DEFAULT 0,
    claim     BIGINT NOT NULL DEFAULT 0,
    look_at   BIGINT NOT NULL DEFAULT 0,
    mutex_key VARBINARY(255) NOT NULL PRIMARY KEY,
    gate      MEDIUMBLOB,
    INDEX look (look_at, mutex_key)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_workers (
    id         BIGINT NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    last_claim BIGINT NOT NULL,
    label      VARBINARY(512) NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_handlers (
    worker BIGINT NOT NULL,
    name   VARBINARY(255) NOT NULL,
    PRIMARY KEY (name, worker),
    INDEX worker (worker)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_cancels (
    worker BIGINT NOT NULL,
    claim  BIGINT NOT NULL,
    id     BIGINT NOT NULL,
    PRIMARY KEY (worker, claim, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_pauses (
    paused_at BIGINT NOT NULL,
    name      VARBINARY(255) NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_schedules (
    next_at    BIGINT NOT NULL,
    last_at    BIGINT NOT NULL DEFAULT 0,
    last_job   BIGINT NOT NULL DEFAULT 0,
    worker     BIGINT NOT NULL,
    id         VARBINARY(511) NOT NULL PRIMARY KEY,
    expression BLOB NOT NULL,
    zone       BLOB NOT NULL
) ENGINE = InnoDB;

INSERT INTO holdfast_schema (version) VALUES (1) ON DUPLICATE KEY UPDATE version = version;
