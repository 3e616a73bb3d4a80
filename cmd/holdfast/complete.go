package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/terminal"
)

// suggest has the shell complete a flag with the given values.
func suggest(command *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// completeLocks suggests the names of locks in use, if Redis answers quickly.
func (a *app) completeLocks(command *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), time.Second)
	defer cancel()
	if f, err := a.openLocks(ctx); err == nil {
		defer f.Close()
		page, _ := f.ListLocks(ctx, holdfast.LockFilter{Search: typed})
		for _, lock := range page.Locks {
			if terminal.Text(lock.Name) == lock.Name {
				names = append(names, lock.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
