package postgres

import (
	"embed"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/store"
)

//go:embed migrations fence.up.sql
var files embed.FS

// byIndex begins a lone query that needs the planner's tuning.
const byIndex = "/* by index */"

func dialect(schema string) store.Dialect {
	return store.Dialect{
		Family: store.Postgres,
		Mover:  mover{},
		Words: map[string]string{
			"now":         "(date_part('epoch', statement_timestamp()) * 1000000)::bigint",
			"for update":  "FOR UPDATE",
			"skip locked": "FOR UPDATE SKIP LOCKED",
			"do nothing":  "ON CONFLICT DO NOTHING",
			"row":         "ctid", // which leads to it without an index
			"by index":    byIndex,
		},
		ComparesRows: true,
		Returns:      true,
		HasArrays:    true,
		Bind:         bind,
		Spread:       spread,
		Conflict:     conflict,
		ReadBytes:    readBytes,
		Versions:     "SELECT version FROM holdfast_schema",
		Survey:       store.SurveyByRecursion,
		LockKeys: func(c *store.Conn, keys [][]byte) {
			// An update that is ruled out still locks, and writes no new row.
			c.Exec(`INSERT INTO holdfast_keys (mutex_key) SELECT unnest(?::bytea[])
				ON CONFLICT (mutex_key) DO UPDATE SET worker = 0 WHERE false`, keys)
		},
		BeginMigration: func(c *store.Conn) error { return beginMigration(c, schema) },
		Migrations:     store.ReadMigrations(files, "migrations/*"),
		Fence:          store.ReadMigrations(files, "fence.up.sql")[0],
	}
}

func bind(sql string) string {
	parts := strings.Split(strings.ReplaceAll(sql, "IN (?)", "= ANY (?)"), "?")
	for i := range len(parts) - 1 {
		parts[i] += "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parts, "")
}

// spread writes lists as array literals, which every database/sql driver passes on.
func spread(s store.Statement) store.Statement {
	for i, arg := range s.Args {
		switch arg := arg.(type) {
		case [][]byte:
			// Encoding fails only for a type that does not fit.
			literal, _ := pgtype.NewMap().Encode(pgtype.ByteaArrayOID, pgtype.TextFormatCode, arg, nil)
			if s.Args[i] = nil; arg != nil {
				s.Args[i] = string(literal)
			}
		case []byte:
			if arg == nil {
				s.Args[i] = nil
			}
		}
	}
	return s
}

func conflict(err error) bool {
	const deadlock = "40P01"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == deadlock
}

// readBytes asks for hex, as byIndexOnly does, and then puts the application's own setting back.
func readBytes(c *store.Conn, read func(*store.Conn) error) error {
	const set = "SELECT set_config('bytea_output', ?, true)"
	var usual []string
	c.Query(store.Into(&usual), "SELECT current_setting('bytea_output')")
	c.Exec(set, "hex")
	if err := c.Flush(); err != nil {
		return err
	}
	defer c.Exec(set, usual[0])
	return read(c)
}

func beginMigration(c *store.Conn, schema string) error {
	const lock = 0x686f6c6466617374 // "holdfast"
	c.Exec("SELECT pg_advisory_xact_lock(?)", int64(lock))
	if schema == "" {
		return c.Flush()
	}
	// IF NOT EXISTS would need the right to create one even so.
	var found []int64
	c.Query(store.Into(&found), "SELECT 1 FROM pg_namespace WHERE nspname = ?", schema)
	if err := c.Flush(); err != nil || len(found) > 0 {
		return err
	}
	c.Send(store.Statement{SQL: "CREATE SCHEMA " + pgx.Identifier{schema}.Sanitize()})
	return c.Flush()
}
