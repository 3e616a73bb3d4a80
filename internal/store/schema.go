package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// ErrSchema means that the tables are missing, or are not of this release's version.
var ErrSchema = errors.New("holdfast: the database's schema does not fit")

// Migration is one step of the schema. It may be run again, in whole or after being cut short.
type Migration struct {
	Name string // of its file, such as 0001_outbox.up.sql
	SQL  string // statements, each ending a line with a semicolon
}

// ReadMigrations returns the embedded files that match pattern, in order.
func ReadMigrations(files fs.FS, pattern string) []Migration {
	names, _ := fs.Glob(files, pattern) // the compiler has seen to it that they can be read
	migrations := make([]Migration, len(names))
	for i, name := range names {
		text, _ := fs.ReadFile(files, name)
		migrations[i] = Migration{Name: path.Base(name), SQL: string(text)}
	}
	return migrations
}

// renamed returns the migrations with this store's names in them.
func (s *Store) renamed() ([]Migration, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	migrations := slices.Clone(s.Migrations)
	for i := range migrations {
		migrations[i].SQL = s.rename(migrations[i].SQL)
	}
	return migrations, nil
}

// Migrate applies the migrations that are due. When none is, it needs no right to create.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.Verify(ctx); !errors.Is(err, ErrSchema) {
		return err
	}
	return s.migrate(ctx, func(c *Conn) error {
		c.Exec("CREATE TABLE IF NOT EXISTS holdfast_schema (version INTEGER PRIMARY KEY)")
		version, err := s.version(c)
		if err != nil || version > len(s.Migrations) {
			return errors.Join(err, s.fits(version))
		}
		for _, migration := range s.Migrations[version:] {
			if err := apply(c, migration, s.rename); err != nil {
				return err
			}
		}
		return nil
	})
}

// MigrateFence creates the fence's table, whose name is the same for all stores.
func (s *Store) MigrateFence(ctx context.Context) error {
	err := s.run(ctx, s.Pool, func(c *Conn) error {
		c.Send(Statement{SQL: "SELECT token FROM holdfast_fences LIMIT 0", Each: func(Row) error { return nil }})
		return nil
	})
	if !errors.Is(err, ErrSchema) {
		return err
	}
	return s.migrate(ctx, func(c *Conn) error { return apply(c, s.Fence, strings.Clone) })
}

func (s *Store) migrate(ctx context.Context, fn func(*Conn) error) error {
	return s.transact(ctx, s.Pool, func(c *Conn) error {
		if s.BeginMigration != nil {
			if err := s.BeginMigration(c); err != nil {
				return err
			}
		}
		return fn(c)
	})
}

var statementEnd = regexp.MustCompile(`;\r?\n`)

// apply runs one statement at a time, as each may need what the last has created.
func apply(c *Conn, migration Migration, rename func(string) string) error {
	for _, sql := range statementEnd.Split(strings.TrimSpace(migration.SQL), -1) {
		c.Send(Statement{SQL: rename(sql)})
		if err := c.Flush(); err != nil {
			return fmt.Errorf("outbox: %s: %w", migration.Name, err)
		}
	}
	return nil
}

// Verify returns ErrSchema unless the tables are of this release's version.
func (s *Store) Verify(ctx context.Context) error { return s.run(ctx, s.Pool, s.verify) }

// verifying has fn begin by checking the schema, unless that has been seen to fit.
func (s *Store) verifying(fn func(*Conn) error) func(*Conn) error {
	return func(c *Conn) error {
		if !s.verified.Load() {
			if err := s.verify(c); err != nil {
				return err
			}
		}
		return fn(c)
	}
}

func (s *Store) verify(c *Conn) error {
	version, err := s.version(c)
	if err == nil {
		err = s.fits(version)
	}
	s.verified.Store(err == nil)
	return err
}

func (s *Store) version(c *Conn) (int, error) {
	if err := c.Flush(); err != nil {
		return 0, err
	}
	versions := []int64{0}
	c.Query(Into(&versions), s.Versions)
	err := c.Flush()
	return int(slices.Max(versions)), err
}

const migrateOutbox = "call the outbox's Migrate, or apply the store's Migrations with your own tool"

func (s *Store) fits(version int) error {
	switch known := len(s.Migrations); {
	case version < known:
		return fmt.Errorf("%w: it is at version %d of %d; %s", ErrSchema, version, known, migrateOutbox)
	case version > known:
		return fmt.Errorf("%w: it is at version %d, and this program knows only %d; upgrade holdfast", ErrSchema, version, known)
	}
	return nil
}

// missingTable goes by the text, as a transaction may come from any driver.
var missingTable = regexp.MustCompile(`42P01|3F000|relation ".*" does not exist|Error 1146|no such table`)

// Explain adds ErrSchema and the cure to the error for a table that does not exist.
func Explain(err error, cure string) error {
	if err == nil || errors.Is(err, ErrSchema) || !missingTable.MatchString(err.Error()) {
		return err
	}
	return fmt.Errorf("%w: a table is missing; %s: %w", ErrSchema, cure, err)
}
