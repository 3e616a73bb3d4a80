package jobs_test

import (
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

// roundTrip runs one job of each sort through a store.
func (e env) roundTrip(s outbox.Store) {
	e.Helper()
	box := e.boxOn(s)
	d := outbox.Define(box, keyed)
	d.Handle(succeed)
	e.enqueue(d, task{}, outbox.WithJobID("id"))
	e.enqueue(d, key(1, "k"))
	e.drain(box, 2, 0)
}

func migrations(e env, s outbox.Store) []outbox.Migration {
	source, ok := s.(interface {
		Migrations() ([]outbox.Migration, error)
	})
	require.True(e, ok)
	list, err := source.Migrations()
	require.NoError(e, err)
	return list
}

func statements(m outbox.Migration) []string { return strings.Split(strings.TrimSpace(m.SQL), ";\n") }

func TestManyMayMigrateAtOnce(t *testing.T) {
	eachEmpty(t, func(e env) {
		e.count("(SELECT 1 AS one) AS opened") // SQLite switches to its WAL with the first connection alone
		var migrators sync.WaitGroup
		for range 6 {
			box := e.at(e.URL).box()
			migrators.Go(func() { assert.NoError(e, box.Migrate(e.ctx)) })
		}
		migrators.Wait()
		e.roundTrip(e.store())
	})
}

func TestMigrateGoesOnFromWhereItWasCutShort(t *testing.T) {
	eachEmpty(t, func(e env) {
		for cut := range len(statements(migrations(e, e.store())[0])) {
			s := e.db.Store("cut" + string(rune('a'+cut)) + "_")
			for _, statement := range statements(migrations(e, s)[0])[:cut] {
				e.exec(statement)
			}
			require.ErrorIs(e, e.boxOn(s).Start(e.ctx), outbox.ErrSchema)
			require.NoError(e, e.boxOn(s).Migrate(e.ctx))
			e.roundTrip(s)
		}
	})
}

func TestTheFilesAreTheSchema(t *testing.T) {
	eachEmpty(t, func(e env) {
		directory := strings.Replace(string(e.Kind), "mariadb", "mysql", 1)
		for _, m := range migrations(e, e.store()) {
			file, err := fs.ReadFile(os.DirFS("../../outbox"), directory+"/migrations/"+m.Name)
			require.NoError(e, err)
			assert.Equal(e, string(file), m.SQL)
			for _, statement := range statements(m) {
				e.exec(statement)
			}
		}
		e.roundTrip(e.store())
	})
}

func TestAMissingOrNewerSchemaSaysWhatToDo(t *testing.T) {
	eachEmpty(t, func(e env) {
		check := func(want string) {
			box := e.box()
			d := outbox.Define(box, plain)
			_, alone := d.Enqueue(e.ctx, outbox.NoTx, task{})
			tx := e.begin()
			_, inTx := d.Enqueue(e.ctx, outbox.SQLTx(tx), task{})
			require.NoError(e, tx.Rollback())
			_, drain := box.Drain(e.ctx)
			_, stats := box.Stats(e.ctx)
			for _, err := range []error{alone, inTx, drain, stats, box.Start(e.ctx)} {
				assert.ErrorIs(e, err, outbox.ErrSchema)
				assert.ErrorContains(e, err, want)
			}
		}
		check("call the outbox's Migrate")

		require.NoError(e, e.box().Migrate(e.ctx))
		e.exec("INSERT INTO holdfast_schema (version) VALUES (99)")
		check("at version 99, and this program knows only 1; upgrade holdfast")
		assert.ErrorContains(e, e.box().Migrate(e.ctx), "upgrade holdfast")
		assert.Equal(e, "0", e.count("holdfast_jobs"))
	})
}

func TestTwoOutboxesShareADatabase(t *testing.T) {
	each(t, func(e env) {
		others := []outbox.Store{e.db.Store("billing_")}
		if e.Kind == testdb.Postgres {
			others = append(others, postgres.New(e.db.Pool, postgres.WithSchema(`Odd "one"? {now} $1 holdfast_'s`)))
		}
		box := e.box()
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueue(d, key(0, "k"), outbox.WithJobID("id"))
		e.start(box)
		e.expect(calls, 0)

		for _, s := range others {
			require.NoError(e, e.boxOn(s).Migrate(e.ctx))
			e.roundTrip(s) // with the same name, job id and key
		}
		assert.Equal(e, outbox.Stats{Running: 1}, e.stats("keyed"))
	})
}

func TestAMigratedOutboxNeedsNoRightToCreate(t *testing.T) {
	each(t, func(e env) {
		role := "modest_" + e.value("SELECT current_database()") // roles are the whole server's
		e.exec("CREATE ROLE " + role + " LOGIN")
		e.exec("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO " + role)
		e.exec("GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO " + role)
		modest := e.at(strings.Replace(e.URL, "postgres@", role+"@", 1))
		require.Equal(e, role, modest.value("SELECT current_user"))
		require.NoError(e, modest.box().Migrate(e.ctx))
		modest.roundTrip(modest.store())
	}, testdb.Postgres)
}
