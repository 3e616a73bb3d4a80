package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/demo"
	"github.com/holdfast/holdfast/outbox"
)

func (a *app) demoCommand() *cobra.Command {
	s := site{actions: true}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Show locks and jobs at work, in a few seconds or behind a live dashboard",
		Long: `Demo needs no server. It uses yours only if you give --redis or --database, never from the
environment, and then under a prefix of its own, whose keys and tables it deletes at the end.`,
		Example: "  holdfast demo\n  holdfast demo --http 8080",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if !a.redis.flagged {
				stop, err := a.embedRedis()
				if err != nil {
					return err
				}
				defer stop()
			}
			if !a.database.flagged {
				dir, err := os.MkdirTemp("", "holdfast-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
				a.database.url = "sqlite:" + filepath.Join(dir, "shop.db")
				a.note("Using a temporary SQLite file. Give --database URL to use your own database.")
			}
			d := demo.Demo{Redis: a.redis.url, Database: a.database.url}
			if !command.Flags().Changed("http") {
				return d.Play(command.Context(), a.stdout)
			}
			return d.Bustle(command.Context(), func(ctx context.Context, f *holdfast.Factory, box *outbox.Box) error { return s.serve(ctx, a, f, box) })
		},
	}
	s.addFlags(command.Flags())
	return command
}
