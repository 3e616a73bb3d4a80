-- +goose Up
CREATE TABLE IF NOT EXISTS holdfast_fences (
    token  INTEGER NOT NULL,
    prefix BLOB NOT NULL,
    name   BLOB NOT NULL,
    PRIMARY KEY (prefix, name)
) WITHOUT ROWID;
