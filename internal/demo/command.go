// Package demo is the command that shows holdfast at work, with real calls from separate clients.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/internal/shard"
)

// Command returns the demo command.
func Command() *cobra.Command {
	var url, databaseURL string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Show priorities, a semaphore, a crash, two editors, events and the outbox, in a few seconds",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // not quoted, as it may well be a URL with a password
				return errors.New("demo takes no arguments; give servers with --redis URL and --database URL")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			out := command.OutOrStdout()
			if !command.Flags().Changed("redis") {
				embedded, err := miniredis.Run()
				if err != nil {
					return err
				}
				defer embedded.Close()
				url = embedded.Addr()
				fmt.Fprintln(out, "Using an embedded Redis. Give --redis URL to use your own.")
			}
			if !command.Flags().Changed("database") {
				dir, err := os.MkdirTemp("", "holdfast-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
				databaseURL = "sqlite:" + filepath.Join(dir, "shop.db")
				fmt.Fprintln(out, "Using a temporary SQLite file. Give --database URL to use your own database.")
			}
			return run(command.Context(), url, databaseURL, out)
		},
	}
	command.Flags().StringVar(&url, "redis", "", "`URL` of a Redis, such as redis://localhost:6379 (default: an embedded one)")
	command.Flags().StringVar(&databaseURL, "database", "", "`URL` of a database: postgres://..., mysql://... or sqlite:PATH (default: a temporary SQLite file)")
	return command
}

// run plays the scenes under a prefix of their own, whose keys and tables it then deletes.
func run(ctx context.Context, url, databaseURL string, out io.Writer) error {
	rdb, err := server.Dial(ctx, url)
	if err != nil {
		return err
	}
	defer rdb.Close()
	db, err := database.Open(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	id := strings.ToLower(rand.Text()[:8])
	layout := shard.Layout{Prefix: "holdfast:demo-" + id}
	if layout.Shards, err = server.Shards(rdb); err != nil {
		return err
	}
	defer func() {
		for i := range layout.Shards {
			rdb.Del(context.WithoutCancel(ctx), layout.Keys(i)...)
		}
	}()

	s := &stage{url: url, prefix: layout.Prefix, out: out, shop: shop{db: db, rdb: rdb, prefix: "holdfast_demo_" + id + "_"}}
	defer s.shop.demolish(ctx)
	if err := s.shop.open(ctx); err != nil {
		return err
	}
	defer s.close()
	for _, scene := range []func(context.Context) error{s.priorities, s.capacity, s.crash, s.editors, s.orders} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}
