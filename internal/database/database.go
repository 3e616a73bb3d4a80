// Package database opens an outbox's store from the URL that a user has. It links every driver.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the embedded database

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/mysql"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

// Database is an open pool of connections.
type Database struct {
	Family store.Family
	SQL    *sql.DB
	Pool   *pgxpool.Pool // behind SQL, on PostgreSQL
	Absent bool          // it is an SQLite file that its first use will create
}

var (
	postgresKeywords = regexp.MustCompile(`^(host|hostaddr|port|dbname|user|password|sslmode|service)\s*=`)
	mysqlDSN         = regexp.MustCompile(`@(tcp|unix)\(.*\)/|^[^/]*@/`)
	scheme           = regexp.MustCompile(`^(?i)([a-z][a-z0-9+]+):(//)?`)
	sqliteFile       = regexp.MustCompile(`(?i)\.(db|sqlite3?)(\?|$)`)
)

// Open takes a postgres://, mysql://, mariadb:// or sqlite: URL, either driver's own
// form, or the path of a .db or .sqlite file. It does no I/O, and its errors never show the password.
func Open(ctx context.Context, address string) (*Database, error) {
	db, err := open(ctx, strings.TrimSpace(address))
	if err != nil {
		return nil, fmt.Errorf("holdfast: bad database URL: %w", err)
	}
	return db, nil
}

func open(ctx context.Context, address string) (*Database, error) {
	var kind, rest string
	if match := scheme.FindStringSubmatch(address); match != nil {
		kind, rest = strings.ToLower(match[1]), address[len(match[0]):]
	}
	switch {
	case postgresKeywords.MatchString(address):
		return openPostgres(ctx, address)
	case !strings.Contains(address, "://") && mysqlDSN.MatchString(address):
		return openMySQL(mysqldriver.ParseDSN(address))
	case kind == "postgres" || kind == "postgresql":
		if err := checkCredentials(rest); err != nil {
			return nil, err
		}
		return openPostgres(ctx, "postgres://"+rest)
	case kind == "mysql" || kind == "mariadb":
		if mysqlDSN.MatchString(rest) {
			return openMySQL(mysqldriver.ParseDSN(rest))
		}
		if err := checkCredentials(rest); err != nil {
			return nil, err
		}
		return openMySQL(mysqlConfig(rest))
	case (kind == "sqlite" || kind == "sqlite3" || kind == "file") && rest != "":
		return openSQLite(rest)
	case kind == "" && sqliteFile.MatchString(address):
		return openSQLite(address)
	}
	return nil, errors.New("expected the form postgres://user:password@host/name, mysql://user:password@host/name or sqlite:PATH")
}

// checkCredentials refuses a URL in which part of the password would be taken for something that errors may show.
func checkCredentials(rest string) error {
	if strings.ContainsAny(rest[:strings.LastIndex(rest, "@")+1], "/?#") {
		return errors.New("percent-encode the special characters in the user name and password, and any @ after them")
	}
	return nil
}

var errUnreadable = errors.New("the driver cannot read it; check the port and the parameters, and percent-encode special characters")

func openPostgres(ctx context.Context, address string) (*Database, error) {
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		return nil, errUnreadable // pgx's error quotes the address
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &Database{Family: store.Postgres, SQL: stdlib.OpenDBFromPool(pool), Pool: pool}, nil
}

func mysqlConfig(rest string) (*mysqldriver.Config, error) {
	u, err := url.Parse("mysql://" + rest)
	if err != nil {
		return nil, err
	}
	config, err := mysqldriver.ParseDSN("tcp(" + u.Host + ")" + cmp.Or(u.EscapedPath(), "/") + "?" + u.RawQuery)
	if err == nil {
		config.User = u.User.Username()
		config.Passwd, _ = u.User.Password()
	}
	return config, err
}

func openMySQL(config *mysqldriver.Config, err error) (*Database, error) {
	if err != nil {
		return nil, errUnreadable
	}
	config.Logger = new(mysqldriver.NopLogger) // it would log the errors that we report
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &Database{Family: store.MySQL, SQL: sql.OpenDB(connector)}, nil
}

func openSQLite(address string) (*Database, error) {
	path, query, _ := strings.Cut(address, "?")
	if path == ":memory:" {
		return nil, errors.New("a database in memory is one connection's alone; give a file")
	}
	_, err := os.Stat(path)
	absent := errors.Is(err, fs.ErrNotExist)
	if absent { // the journal mode stays with a file, so that of somebody's own is left alone
		query = "_pragma=journal_mode(WAL)&" + query
	}
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_txlock=immediate&"+query)
	return &Database{Family: store.SQLite, SQL: db, Absent: absent}, err
}

// Store is what the stores of all databases have in common.
type Store interface {
	outbox.Store
	Migrations() ([]outbox.Migration, error)
	FenceMigration() outbox.Migration
}

// Store returns the store whose tables' names begin with prefix.
func (d *Database) Store(prefix string) Store {
	switch d.Family {
	case store.Postgres:
		return postgres.New(d.Pool, postgres.WithTablePrefix(prefix))
	case store.MySQL:
		return mysql.New(d.SQL, mysql.WithTablePrefix(prefix))
	default:
		return sqlite.New(d.SQL, sqlite.WithTablePrefix(prefix))
	}
}

// StoreIn is Store for tables in a schema, if one is given.
func (d *Database) StoreIn(schema, prefix string) (Store, error) {
	switch {
	case schema == "":
		return d.Store(prefix), nil
	case d.Family != store.Postgres:
		return nil, errors.New("holdfast: only PostgreSQL has schemas; name the database in its URL")
	}
	return postgres.New(d.Pool, postgres.WithSchema(schema), postgres.WithTablePrefix(prefix)), nil
}

// Close closes the connections.
func (d *Database) Close() {
	_ = d.SQL.Close()
	if d.Pool != nil {
		d.Pool.Close()
	}
}
