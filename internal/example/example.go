// Package example lets the examples run with nothing installed.
package example

import (
	"context"
	"log"
	"os"

	"github.com/alicebob/miniredis/v2"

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
