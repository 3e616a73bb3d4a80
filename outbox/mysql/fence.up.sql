-- +goose Up
CREATE TABLE IF NOT EXISTS holdfast_fences (
    token  BIGINT NOT NULL,
    prefix VARBINARY(1024) NOT NULL,
    name   VARBINARY(1024) NOT NULL,
    PRIMARY KEY (prefix, name)
) ENGINE = InnoDB;
