// Package exampleredis lets the examples run with nothing installed.
package exampleredis

import (
	"context"
	"log"
	"os"

	"github.com/alicebob/miniredis/v2"
)

// Run calls example with the URL in REDIS_URL, or else with an embedded server's.
func Run(example func(ctx context.Context, url string) error) {
	url := os.Getenv("REDIS_URL")
	if url == "" {
		server, err := miniredis.Run()
		if err != nil {
			log.Fatal(err)
		}
		url = "redis://" + server.Addr() // it ends with the program
	}
	if err := example(context.Background(), url); err != nil {
		log.Fatal(err)
	}
}
