package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

type Order struct{ ID string }

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := run(ctx, os.Args[1], Order{ID: "A-1"}); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, order Order) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	tx, err := pool.Begin(ctx)
	if err != nil {
		return err
	}

	// The README's snippet.

	fmt.Println("committing")
	if err := errors.Join(err, tx.Commit(ctx)); err != nil {
		return err
	}
	select {
	case <-booked:
		return box.Close(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

var booked = make(chan struct{})

func book(_ context.Context, order Order) error {
	fmt.Println("booked", order.ID)
	close(booked)
	return nil
}
