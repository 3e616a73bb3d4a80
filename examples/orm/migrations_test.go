package orm_test

import (
	"io/fs"
	"os"
	"path"
	"testing"
	"testing/fstest"

	"github.com/golang-migrate/migrate/v4"
	migratedb "github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/database/mysql"
	"github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/database/sqlite"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/examples/orm"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

func TestTheSQLFilesWorkWithMigrationTools(t *testing.T) {
	for name, up := range map[string]func(env, testdb.Database){"goose": upWithGoose, "golang-migrate": upWithMigrate} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, d testdb.Database) {
				e := newEnv(t, connect(t, d.URL))
				up(e, d)

				_, lease := e.leases()
				require.NoError(t, withSQLX(e).inTx(func(tx outbox.Executor) error {
					require.NoError(t, bridge.Fence(t.Context(), outbox.SQLTx(tx), lease))
					_, err := e.ship.Enqueue(t.Context(), outbox.SQLTx(tx), orm.Shipment{OrderID: "a"})
					return err
				}))
				assert.Equal(t, []string{"a"}, e.shipped())
			})
		})
	}
}

// files returns a folder of migrations as a user would put it together.
func (e env) files() fs.FS {
	dirs := map[store.Family]string{store.Postgres: "postgres", store.MySQL: "mysql", store.SQLite: "sqlite"}
	source := os.DirFS("../../outbox/" + dirs[e.db.Family])
	read := func(name string) *fstest.MapFile {
		data, err := fs.ReadFile(source, name)
		require.NoError(e, err)
		return &fstest.MapFile{Data: data}
	}
	files := fstest.MapFS{"0100_fence.up.sql": read("fence.up.sql")}
	names, err := fs.Glob(source, "migrations/*")
	require.NoError(e, err)
	for _, name := range names {
		files[path.Base(name)] = read(name)
	}
	return files
}

func upWithGoose(e env, _ testdb.Database) {
	provider, err := goose.NewProvider(goose.Dialect(dialects[e.db.Family]), e.db.SQL, e.files())
	require.NoError(e, err)
	_, err = provider.Up(e.Context())
	require.NoError(e, err)
}

func upWithMigrate(e env, d testdb.Database) {
	var target migratedb.Driver
	var err error
	switch e.db.Family {
	case store.Postgres:
		target, err = pgx.WithInstance(connect(e.T, d.URL).SQL, &pgx.Config{})
	case store.MySQL: // golang-migrate sends a whole file as one query
		target, err = mysql.WithInstance(connect(e.T, d.URL+"?multiStatements=true").SQL, &mysql.Config{})
	case store.SQLite:
		target, err = sqlite.WithInstance(connect(e.T, d.URL).SQL, &sqlite.Config{})
	}
	require.NoError(e, err)
	source, err := iofs.New(e.files(), ".")
	require.NoError(e, err)
	m, err := migrate.NewWithInstance("files", source, "database", target)
	require.NoError(e, err)
	defer m.Close()
	require.NoError(e, m.Up())
}
