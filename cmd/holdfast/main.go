// Holdfast runs commands under a lock, shows and mends locks and jobs, and serves the dashboard.
//
//	export REDIS_URL=redis://localhost:6379 DATABASE_URL=postgres://app@localhost/shop
//	holdfast run --mutex deploy -- ./deploy.sh
//	holdfast status deploy
//	holdfast jobs list --state failed
//	holdfast serve --http 8080
//
// holdfast demo needs no server, and holdfast help lists the rest.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/supervise"
)

func main() {
	supervise.GuardIfAsked()
	logging.Disable() // go-redis would log the errors that we report
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	code := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); code == 128+int(syscall.SIGINT) {
		supervise.DieOfInterrupt()
	}
	os.Exit(code)
}

// execute runs a command line, and returns the exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot(&app{stdout: stdout, stderr: stderr})
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, _, _ := root.Find(args)
	err := misplacedPassword(args)
	if err == nil {
		command, err = root.ExecuteContextC(ctx)
	}
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exitError](err)
	switch {
	case ok:
	case command.Name() == "run":
		exit = &exitError{exitFailed, err}
	default:
		exit = &exitError{1, err}
	}
	if exit.err != nil {
		fmt.Fprintln(stderr, "error:", explain(exit.err))
	}
	return exit.code
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use: "holdfast", Short: "Locks on Redis, and a job outbox in SQL", Version: version(),
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	a.addFlags(root.PersistentFlags())
	root.AddCommand(a.runCommand(), a.locksCommand(), a.statusCommand(), a.watchCommand(), a.resetCommand(), a.acceptCommand(),
		a.migrateCommand(), a.jobsCommand(), a.serveCommand(), a.demoCommand())
	return root
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
