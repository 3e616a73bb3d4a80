package sqlite

import (
	"embed"

	"github.com/holdfast/holdfast/internal/store"
)

//go:embed migrations fence.up.sql
var files embed.FS

func dialect() store.Dialect {
	return store.Dialect{
		Family: store.SQLite,
		Mover: store.Stepwise{
			IDs:    func(_ *store.Conn, lastID int64, n int) (int64, int64, error) { return lastID - int64(n) + 1, 1, nil },
			KeepID: "ON CONFLICT DO NOTHING",
			SetID:  "ON CONFLICT DO UPDATE SET id = excluded.id",
		},
		// It needs no words for locking, since a transaction has the whole database.
		Words: map[string]string{
			"now":        "(CAST(round(unixepoch('subsec') * 1000) AS INTEGER) * 1000)",
			"row":        "id",
			"do nothing": "ON CONFLICT DO NOTHING",
		},
		Spread:   store.Inline,
		Conflict: func(error) bool { return false },
		Adopt:    adopt,
		Versions: "UPDATE holdfast_schema SET version = version RETURNING version",
		Survey:   store.SurveyByRecursion,
		LockKeys: func(c *store.Conn, keys [][]byte) {
			c.Exec("INSERT INTO holdfast_keys (mutex_key) VALUES (?) ON CONFLICT DO NOTHING", store.Singles(keys))
		},
		Migrations: store.ReadMigrations(files, "migrations/*"),
		Fence:      store.ReadMigrations(files, "fence.up.sql")[0],
	}
}
