// Package example lets the examples run with nothing installed.
package example

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/alicebob/miniredis/v2"
	_ "modernc.org/sqlite" // the embedded database

	"github.com/holdfast/holdfast"
)

// Redis starts an embedded server, which ends with the program, and returns its address.
func Redis() string {
	server, err := miniredis.Run()
	Check(err)
	return server.Addr()
}

// Open returns a factory on a new embedded server.
func Open() *holdfast.Factory {
	f, err := holdfast.Open(context.Background(), Redis())
	Check(err)
	return f
}

// SQLite opens a new database, and returns a function that deletes it.
func SQLite() (db *sql.DB, remove func()) {
	dir, err := os.MkdirTemp("", "holdfast-example-")
	Check(err)
	db, err = sql.Open("sqlite", filepath.Join(dir, "example.db")+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)&_txlock=immediate")
	Check(err)
	return db, func() { Check(errors.Join(db.Close(), os.RemoveAll(dir))) }
}

// Run calls program with the URL in REDIS_URL, or else with an embedded server's.
func Run(program func(ctx context.Context, url string) error) {
	url := os.Getenv("REDIS_URL")
	if url == "" {
		url = "redis://" + Redis()
	}
	Check(program(context.Background(), url))
}

// Check ends the program if err is not nil.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
