package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/terminal"
	"github.com/holdfast/holdfast/outbox"
)

func (a *app) jobsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "jobs", Short: "Show, retry, cancel and pause the outbox's jobs",
		Args: cobra.NoArgs, // or a misspelt command would print the help, and succeed
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.statsCommand(), a.listCommand(), a.showCommand(), a.schedulesCommand(), a.workersCommand(),
		a.retryCommand(), a.cancelCommand(),
		a.pauseCommand("pause", "Stop all workers from starting jobs of a name", (*outbox.Box).Pause),
		a.pauseCommand("resume", "Let workers start jobs of a paused name again", (*outbox.Box).Resume))
	for _, sub := range command.Commands() {
		sub.ValidArgsFunction = cobra.NoFileCompletions
	}
	return command
}

func parseIDs(args []string) (ids []int64, err error) {
	for word := range strings.FieldsSeq(strings.NewReplacer(",", " ", "#", " ").Replace(strings.Join(args, " "))) {
		id, err := strconv.ParseInt(word, 10, 64)
		if err != nil || id < 1 {
			return nil, fmt.Errorf("%.64q is not a job's number; to find one by its job id, run: holdfast jobs list --job-id JOB_ID", word)
		}
		ids = append(ids, id)
	}
	if ids == nil {
		return nil, errors.New("give a job's number, as holdfast jobs list shows it")
	}
	return ids, nil
}

func (a *app) retryCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "retry (ID... | --name NAME)", Short: "Run failed or cancelled jobs again",
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, args []string) error {
			switch {
			case (name == "") == (len(args) == 0):
				return errors.New("give either the jobs' numbers, or --name NAME for all that have failed")
			case name == "":
				return a.change(ctx, args, box.Retry, "Retried", "failed or cancelled")
			}
			n, err := box.RetryFailed(ctx, name)
			return a.changed("Retried", n, err)
		}),
	}
	command.Flags().StringVar(&name, "name", "", "retry all failed jobs of this `NAME`")
	return command
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID...", Short: "Cancel jobs that wait or run", Args: arguments(1, math.MaxInt),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, args []string) error {
			return a.change(ctx, args, box.Cancel, "Cancelled", "waiting or running")
		}),
	}
}

// change applies an action to the given jobs, and fails unless it applied to all.
func (a *app) change(ctx context.Context, args []string, action func(context.Context, ...int64) (int, error), verb, needed string) error {
	ids, err := parseIDs(args)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	n, err := action(ctx, ids...)
	if err == nil && n < len(ids) {
		err = fmt.Errorf("passed over %d of %s as not %s; holdfast jobs show ID tells a job's state", len(ids)-n, count(len(ids), "job"), needed)
	}
	return a.changed(verb, n, err)
}

// changed tells how many jobs were changed, which an error does not undo.
func (a *app) changed(verb string, n int, err error) error {
	if n == 0 && err != nil {
		return err
	}
	return errors.Join(done(a, map[string]int{strings.ToLower(verb): n}, verb+" "+count(n, "job")+"."), err)
}

func (a *app) pauseCommand(verb, short string, action func(*outbox.Box, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: arguments(1, 1),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, args []string) error {
			if err := action(box, ctx, args[0]); err != nil {
				return err
			}
			// Pausing a name before its first job is allowed, but more often this is a slip.
			if page, err := box.Jobs(ctx, outbox.Filter{Name: args[0], Limit: 1}); err == nil && len(page.Jobs) == 0 {
				defer a.note("There are no jobs of that name. To see the names, run: holdfast jobs stats")
			}
			return done(a, map[string]string{verb + "d": args[0]}, fmt.Sprintf("%s is %sd.", terminal.Text(args[0]), verb))
		}),
	}
}
