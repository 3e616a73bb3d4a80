-- +goose Up
-- Times are microseconds since 1970, by the database's clock.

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
    alone      BOOLEAN NOT NULL DEFAULT FALSE,
    name       VARBINARY(255) NOT NULL,
    job_id     VARBINARY(255),
    mutex_keys VARBINARY(2560),
    line       VARBINARY(255),
    error      BLOB,
    payload    LONGBLOB NOT NULL,
    INDEX queue (state, name, due_at, id),
    INDEX line (line, due_at, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_history (
    expires_at  BIGINT NOT NULL,
    id          BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    attempts    INTEGER NOT NULL,
    crashes     INTEGER NOT NULL,
    failed      BOOLEAN NOT NULL,
    name        VARBINARY(255) NOT NULL,
    job_id      VARBINARY(255),
    mutex_keys  VARBINARY(2560),
    error       BLOB,
    payload     LONGBLOB NOT NULL,
    PRIMARY KEY (expires_at, id)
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
    mutex_key VARBINARY(255) NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_workers (
    id         BIGINT NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    last_claim BIGINT NOT NULL,
    label      VARBINARY(512) NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS holdfast_handlers (
    worker BIGINT NOT NULL,
    name   VARBINARY(255) NOT NULL,
    PRIMARY KEY (name, worker),
    INDEX worker (worker)
) ENGINE = InnoDB;

INSERT INTO holdfast_schema (version) VALUES (1) ON DUPLICATE KEY UPDATE version = version;
