package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/outbox"
)

// dialects has, for each kind of database, a URL that nothing ever connects to.
var dialects = map[string]string{
	"postgres": "postgres://", "postgresql": "postgres://", "mysql": "mysql://", "mariadb": "mysql://", "sqlite": "sqlite:unused",
}

func (a *app) migrateCommand() *cobra.Command {
	var printOnly bool
	var dialect string
	command := &cobra.Command{
		Use: "migrate", Short: "Create or upgrade the tables of the outbox and the fence, or print their SQL", Args: arguments(0, 0),
		RunE: func(command *cobra.Command, args []string) error {
			url, known := dialects[strings.ToLower(strings.TrimSpace(dialect))]
			switch {
			case dialect != "" && !known:
				return fmt.Errorf("the dialect is %q, but must be postgres, mysql or sqlite", dialect)
			case known && !printOnly:
				return errors.New("--dialect goes with --print")
			case known:
				_ = a.database.Set(url) // which cannot fail
			case !printOnly:
				a.creating = true
				return a.withJobs(a.migrate)(command, args)
			}
			return a.printMigrations(command.Context())
		},
	}
	command.Flags().BoolVar(&printOnly, "print", false, "print the SQL, and connect to nothing")
	command.Flags().StringVar(&dialect, "dialect", "", "print it for a `KIND` of database: postgres, mysql or sqlite (default: that of --database)")
	suggest(command, "dialect", "postgres", "mysql", "sqlite")
	return command
}

func (a *app) migrate(ctx context.Context, box *outbox.Box, _ []string) error {
	if err := box.Migrate(ctx); err != nil {
		return err
	}
	return done(a, map[string]bool{"migrated": true}, "The tables are up to date.")
}

type migrationFile struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

func (a *app) printMigrations(ctx context.Context) error {
	db, store, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	migrations, err := store.Migrations()
	if err != nil {
		return err
	}
	if a.schema == "" && a.tablePrefix == defaultTablePrefix { // as Box.Migrate does
		migrations = append(migrations, store.FenceMigration())
	}
	texts := slice.Map(migrations, func(m outbox.Migration) string { return "-- " + m.Name + "\n" + strings.TrimSpace(m.SQL) })
	return done(a, slice.Map(migrations, func(m outbox.Migration) migrationFile { return migrationFile(m) }), strings.Join(texts, "\n\n"))
}
