package mysql

import (
	"embed"
	"errors"

	"github.com/go-sql-driver/mysql"

	"github.com/holdfast/holdfast/internal/store"
)

//go:embed migrations fence.up.sql
var files embed.FS

func dialect() store.Dialect {
	return store.Dialect{
		Family: store.MySQL,
		Mover: store.Stepwise{
			IDs:    newIDs,
			KeepID: "ON DUPLICATE KEY UPDATE id = id",
			SetID:  "ON DUPLICATE KEY UPDATE id = VALUES(id)",
		},
		Words: map[string]string{
			"now":         "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
			"for update":  "FOR UPDATE",
			"latest":      "FOR UPDATE", // a plain read may see an older snapshot
			"skip locked": "FOR UPDATE SKIP LOCKED",
			"row":         "id",
			"ignore":      "IGNORE",
			// Left to itself the server scans a small table, and waits for every row that is locked.
			"by key":   "FORCE INDEX (PRIMARY)",
			"by queue": "FORCE INDEX (queue)",
			"by line":  "FORCE INDEX (line)",
			"by look":  "FORCE INDEX (look)",
			"by shelf": "FORCE INDEX (shelf)",
			"t":        "t", // only the DELETE for several tables takes such a hint
		},
		Spread:      store.InlineAll,
		Conflict:    conflict,
		Overreaches: true,
		Versions:    "SELECT version FROM holdfast_schema LOCK IN SHARE MODE",
		Survey:      store.SurveyByPages,
		LockKeys: func(c *store.Conn, keys [][]byte) {
			c.Exec("INSERT INTO holdfast_keys (mutex_key) VALUES (?) ON DUPLICATE KEY UPDATE worker = worker", store.Singles(keys))
		},
		Migrations: store.ReadMigrations(files, "migrations/*"),
		Fence:      store.ReadMigrations(files, "fence.up.sql")[0],
	}
}

// newIDs relies on InnoDB giving out together the ids of an INSERT that lists its rows.
func newIDs(c *store.Conn, firstID int64, n int) (first, step int64, err error) {
	if n > 1 {
		c.Query(func(row store.Row) error { return row.Scan(&step) }, "SELECT @@auto_increment_increment")
	}
	err = c.Flush()
	return firstID, step, err
}

func conflict(err error) bool {
	const deadlock, changedSinceRead = 1213, 1020
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (failure.Number == deadlock || failure.Number == changedSinceRead)
}
