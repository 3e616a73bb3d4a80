package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/holdfast/holdfast"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// The README's snippet.
}

func charge(ctx context.Context, invoice int) error {
	fmt.Println("charged", invoice, "under", holdfast.LeaseFrom(ctx).Name())
	return nil
}
