// Holdfast runs commands under a lock, and shows and mends locks and jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/supervise"
	"github.com/holdfast/holdfast/internal/terminal"
	"github.com/holdfast/holdfast/outbox"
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

// exitError ends the program with a code of its own, and with a message if it has an error.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint("exit code ", e.code) }

// password matches the start of a server's URL or DSN that has one.
var password = regexp.MustCompile(`(?is)(redis|postgres|mysql|mariadb|unix)[\w+-]*://.*:.*@|:.*@(tcp|unix)\(|[\s?&]password=`)

// misplacedPassword refuses one that some message would otherwise quote.
func misplacedPassword(args []string) error {
	var previous string
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if arg == "--" {
			break
		} else if !takesURL(flag) && !takesURL(previous) && password.MatchString(arg) {
			return fmt.Errorf("argument %d looks like a URL with a password; give servers with --redis URL and --database URL, and a command to run after --", i+1)
		}
		previous = arg
	}
	return nil
}

func takesURL(flag string) bool { return flag == "--redis" || flag == "--database" }

// packagePrefix begins the library's errors, where it tells programmers whose they are.
var packagePrefix = regexp.MustCompile(`(^|: |\(|but )(holdfast|outbox): `)

// explain returns an error's text, fit for a terminal, with what to try.
func explain(err error) string {
	text := packagePrefix.ReplaceAllString(err.Error(), "$1")
	switch {
	case errors.Is(err, holdfast.ErrUnavailable):
		text += "\nCheck that Redis is running and well, and that --redis or REDIS_URL leads to it."
	case errors.Is(err, outbox.ErrSchema):
		text = strings.Replace(text, "call the outbox's Migrate", "run holdfast migrate", 1) + "\nIf that is unexpected, check --database, --table-prefix and --schema."
	}
	return terminal.Lines(text, "")
}
