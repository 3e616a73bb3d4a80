// Package demo is the command that shows holdfast at work, with real calls from separate clients.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/internal/shard"
)

// Command returns the demo command.
func Command() *cobra.Command {
	var url string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Show priorities, a semaphore, a crash and events, in a few seconds",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // not quoted, as it may well be a URL with a password
				return errors.New("demo takes no arguments; give a server with --redis URL")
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
			return run(command.Context(), url, out)
		},
	}
	command.Flags().StringVar(&url, "redis", "", "`URL` of a Redis, such as redis://localhost:6379 (default: an embedded one)")
	return command
}

// run plays the scenes under a prefix of their own, whose keys it then deletes.
func run(ctx context.Context, url string, out io.Writer) error {
	rdb, err := server.Dial(url)
	if err != nil {
		return err
	}
	defer rdb.Close()
	layout := shard.Layout{Prefix: "holdfast:demo-" + rand.Text()[:8], Shards: 1}
	defer rdb.Del(context.WithoutCancel(ctx), layout.Keys(0)...)

	s := &stage{url: url, prefix: layout.Prefix, out: out}
	defer s.close()
	for _, scene := range []func(context.Context) error{s.priorities, s.capacity, s.crash} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}
