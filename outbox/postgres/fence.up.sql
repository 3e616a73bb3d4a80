-- +goose Up
CREATE TABLE IF NOT EXISTS holdfast_fences (
    token  bigint NOT NULL,
    prefix bytea NOT NULL,
    name   bytea NOT NULL,
    PRIMARY KEY (prefix, name)
);
