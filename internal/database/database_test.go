package database

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/store"
)

func TestOpenTakesTheFormsThatPeopleHave(t *testing.T) {
	for address, family := range map[string]store.Family{
		"postgres://me:p%40ss@localhost/shop?sslmode=disable": store.Postgres,
		" PostgreSQL://me@localhost:5432/shop\n":              store.Postgres,
		"postgres://me@/shop?host=/run/postgresql":            store.Postgres,
		"host=localhost user=me dbname=shop":                  store.Postgres,
		"mysql://me:p%40ss@localhost:3306/shop?tls=false":     store.MySQL,
		"mariadb://me@localhost":                              store.MySQL,
		"mysql://me:pass@tcp(localhost:3306)/shop":            store.MySQL,
		"me:p@s/s@tcp(localhost)/shop?parseTime=true":         store.MySQL,
		"me@unix(/run/mysqld/mysqld.sock)/shop":               store.MySQL,
		"me:pass@/shop":                                       store.MySQL,
		"sqlite:shop":                                         store.SQLite,
		"sqlite:///var/lib/shop.db":                           store.SQLite,
		"file:shop.db?_pragma=foreign_keys(1)":                store.SQLite,
		"./data/Shop.SQLite3":                                 store.SQLite,
		`C:\data\shop.db`:                                     store.SQLite,
	} {
		db, err := Open(t.Context(), address)
		if assert.NoError(t, err, address) {
			assert.Equal(t, family, db.Family, address)
			db.Close()
		}
	}
}

func TestAMySQLURLIsDecoded(t *testing.T) {
	config, err := mysqlConfig("me:p%40%2Fss@db/my%20shop?parseTime=true")
	require.NoError(t, err)
	assert.Equal(t, []string{"me", "p@/ss", "db:3306", "my shop"}, []string{config.User, config.Passwd, config.Addr, config.DBName})
	assert.True(t, config.ParseTime)
}

func TestOpenExplainsWithoutThePassword(t *testing.T) {
	for address, want := range map[string]string{
		"":                                        "expected the form",
		"localhost:5432":                          "expected the form",
		"oracle://me:secret@db/shop":              "expected the form",
		"sqlite::memory:":                         "give a file",
		"postgres://me:12/secret@db/shop":         "percent-encode",
		"mysql://me:secret#@db/shop":              "percent-encode",
		"postgres://me:secret@db:port/shop":       "check the port",
		"mysql://me:secret%@db/shop":              "check the port",
		"me:secret@tcp(db)/shop?timeout=whenever": "check the port and the parameters",
		"host=db password='secret":                "cannot read it",
	} {
		_, err := Open(t.Context(), address)
		require.ErrorContains(t, err, want, address)
		assert.NotContains(t, err.Error(), "secret")
	}
}
