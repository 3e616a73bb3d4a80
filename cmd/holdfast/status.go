package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/internal/terminal"
)

type statusView struct {
	Name      string            `json:"name"`
	Kind      holdfast.LockKind `json:"kind"`
	Size      int               `json:"size"`
	Available int               `json:"available"`
	Holding   int               `json:"holding"`
	Waiting   int               `json:"waiting"`
	Observing int               `json:"observing"`
	Holders   []holderRow       `json:"holders"`
	Waiters   []waiterRow       `json:"waiters"`
	Truncated bool              `json:"truncated"`
}

// stake is what holders and waiters have in common.
type stake struct {
	ID       string   `json:"id"`
	Owner    string   `json:"owner"`
	Permits  int      `json:"permits"`
	Mode     string   `json:"mode,omitempty"`
	Argument []string `json:"argument,omitempty"`
}

type holderRow struct {
	stake
	Token    int64   `json:"token"`
	TimeLeft seconds `json:"seconds_left"`
}

func (h holderRow) cells() []string {
	return []string{h.Owner, claim(h.Permits, h.Mode, h.Argument), h.TimeLeft.String(), number(h.Token), h.ID}
}

type waiterRow struct {
	stake
	Priority int `json:"priority"`
}

func (w waiterRow) cells() []string {
	return []string{w.Owner, claim(w.Permits, w.Mode, w.Argument), number(w.Priority), w.ID}
}

// claim says what a lease or a waiter has asked for.
func claim(permits int, mode string, argument []string) string {
	switch {
	case argument != nil:
		return fmt.Sprintf("%s [%s]", mode, strings.Join(argument, ", "))
	case mode != "":
		return mode
	}
	return count(permits, "permit")
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status NAME", Short: "Show who holds a lock, and who is waiting", Args: arguments(1, 1), ValidArgsFunction: a.completeLocks,
		RunE: a.withLocks(func(ctx context.Context, f *holdfast.Factory, args []string) error {
			kind, s, err := f.Status(ctx, args[0])
			if err != nil {
				return err
			}
			holders := slice.Map(s.Holders, func(h holdfast.Holder) holderRow {
				return holderRow{stake{h.ID, h.Owner, h.Permits, string(h.Mode), h.Argument}, h.Token, inSeconds(h.TimeLeft)}
			})
			waiters := slice.Map(s.Waiters, func(w holdfast.Waiter) waiterRow {
				return waiterRow{stake{w.ID, w.Owner, w.Permits, string(w.Mode), w.Argument}, int(w.Priority)}
			})
			return a.printStatus(statusView{args[0], kind, s.Size, s.Available, s.Holding, s.Waiting, s.Observing, holders, waiters, s.Truncated})
		}),
	}
}

func (a *app) printStatus(s statusView) error {
	if err := done(a, s, s.headline()); err != nil || a.json {
		return err
	}
	if s.Truncated {
		defer a.note("Only the first 100 holders and waiters are listed.")
	}
	if err := section(a, s.Holders, "HOLDER,HAS,TIME LEFT,TOKEN,LEASE"); err != nil {
		return err
	}
	return section(a, s.Waiters, "WAITER,WANTS,PRIORITY,LEASE")
}

func (s statusView) headline() string {
	name, what := terminal.Text(s.Name), string(s.Kind)
	switch s.Kind {
	case "":
		return name + ": free, and nobody is waiting"
	case "semaphore":
		what = fmt.Sprintf("semaphore with %d of %s free", s.Available, count(s.Size, "permit"))
	}
	return fmt.Sprintf("%s: %s; %d holding, %d waiting, %d observing", name, what, s.Holding, s.Waiting, s.Observing)
}

func section[R row](a *app, rows []R, header string) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(a.stdout)
	return table(a, rows, header)
}
