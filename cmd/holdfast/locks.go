package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/terminal"
)

type lockRow struct {
	Name      string            `json:"name"`
	Kind      holdfast.LockKind `json:"kind"`
	Size      int               `json:"size"`
	Holding   int               `json:"holding"`
	Waiting   int               `json:"waiting"`
	Observing int               `json:"observing"`
	Owner     string            `json:"owner"`
	TimeLeft  seconds           `json:"seconds_left"`
}

func (l lockRow) cells() []string {
	return []string{l.Name, string(l.Kind), number(l.Holding), number(l.Waiting), l.Owner, l.TimeLeft.String()}
}

func (a *app) locksCommand() *cobra.Command {
	var filter holdfast.LockFilter
	command := &cobra.Command{
		Use: "locks [SEARCH]", Short: "List the locks in use, or those whose names contain SEARCH", Args: arguments(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withLocks(func(ctx context.Context, f *holdfast.Factory, args []string) error {
			filter.Search, filter.Limit = strings.Join(args, ""), 1000
			var rows []lockRow
			for more := true; more; {
				page, err := f.ListLocks(ctx, filter)
				if err != nil {
					return err
				}
				for _, l := range page.Locks {
					rows = append(rows, lockRow{l.Name, l.Kind, l.Size, l.Holding, l.Waiting, l.Observing, l.Owner, inSeconds(l.TimeLeft)})
				}
				filter.After, more = page.Next, page.Next != ""
			}
			slices.SortFunc(rows, func(a, b lockRow) int { return cmp.Compare(a.Name, b.Name) })
			rows = slices.CompactFunc(rows, func(a, b lockRow) bool { return a.Name == b.Name })
			return list(a, rows, "NAME,KIND,HOLDING,WAITING,OLDEST HOLDER,TIME LEFT", "No such locks are in use.")
		}),
	}
	command.Flags().BoolVar(&filter.Contended, "contended", false, "only those with waiters")
	return command
}

type eventLine struct {
	Time      time.Time          `json:"time"`
	Kind      holdfast.EventKind `json:"kind"`
	Name      string             `json:"name,omitempty"`
	Lease     string             `json:"lease_id,omitempty"`
	Owner     string             `json:"owner,omitempty"`
	Token     int64              `json:"token,omitempty"`
	Permits   int                `json:"permits,omitempty"`
	Remaining int                `json:"remaining"`
	Mode      string             `json:"mode,omitempty"`
	Argument  []string           `json:"argument,omitempty"`
}

func (e eventLine) String() string {
	line := fmt.Sprintf("%s  %-18s  %s", e.Time.Format("15:04:05.000"), e.Kind, terminal.Text(e.Name))
	switch {
	case e.Kind == holdfast.Gap:
		return line + "(events were missed here)"
	case e.Lease == "":
		return line
	}
	return fmt.Sprintf("%s  %s  %s  token %d", line, terminal.Text(e.Owner), terminal.Text(claim(e.Permits, e.Mode, e.Argument)), e.Token)
}

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "watch [NAME...]", Short: "Print the events of the named locks, or of all, as they happen", Args: arguments(0, math.MaxInt),
		Long:              "Watch prints events until it is interrupted. Watching all locks slows a busy Redis, so name them where you can.",
		ValidArgsFunction: a.completeLocks,
		RunE: a.withLocks(func(ctx context.Context, f *holdfast.Factory, names []string) error {
			sub, err := f.Subscribe(ctx, names...)
			if err != nil {
				return err
			}
			a.note("Watching. Press Ctrl-C to stop.")
			for e := range sub.Events() {
				line := eventLine{time.Now(), e.Kind, e.Name, e.LeaseID, e.Owner, e.Token, e.Permits, e.Remaining, string(e.Mode), e.Argument}
				if err := done(a, line, line.String()); err != nil {
					return err
				}
			}
			if errors.Is(sub.Err(), ctx.Err()) {
				return nil
			}
			return sub.Err()
		}),
	}
}

func (a *app) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reset NAME", Short: "End every lease of a lock, and serve its queue", Args: arguments(1, 1),
		Long:              "Reset ends the leases and tells their holders. The next waiter may start before they have stopped.",
		ValidArgsFunction: a.completeLocks,
		RunE: a.withLocks(func(ctx context.Context, f *holdfast.Factory, args []string) error {
			_, before, err := f.Status(ctx, args[0])
			if err == nil {
				err = f.Reset(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return done(a, map[string]int{"holding": before.Holding},
				fmt.Sprintf("Reset %s, which had %s.", terminal.Text(args[0]), count(before.Holding, "holder")))
		}),
	}
}

func (a *app) acceptCommand() *cobra.Command {
	return &cobra.Command{
		Use: "accept-topology", Short: "Go on at once without replicas or Sentinels that were removed", Args: arguments(0, 0),
		Long: "Locks pause while replicas are missing, in case one has taken over. Use this only when you know that none has.",
		RunE: a.withLocks(func(ctx context.Context, f *holdfast.Factory, _ []string) error {
			if err := f.AcceptTopology(ctx); err != nil {
				return err
			}
			return done(a, map[string]bool{"accepted": true}, "Locks go on with the replicas and Sentinels that Redis has now.")
		}),
	}
}
