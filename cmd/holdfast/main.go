// Holdfast is the command of the holdfast library.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/demo"
)

func main() {
	logging.Disable() // go-redis would log the errors that we report
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{Use: "holdfast", Short: "Locks on Redis, and a job outbox in SQL", SilenceUsage: true}
	root.SetErrPrefix("error:")
	root.AddCommand(demo.Command(), serveCommand())
	return root
}
