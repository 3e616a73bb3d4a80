package store

import (
	"fmt"
	"regexp"
	"strings"
)

// Family is a kind of database.
type Family string

// The families. MySQL includes MariaDB.
const (
	Postgres Family = "PostgreSQL"
	MySQL    Family = "MySQL"
	SQLite   Family = "SQLite"
)

// Dialect is what a family does its own way.
type Dialect struct {
	Family Family
	Mover

	// Words has the text for each {word} in the shared SQL that is not empty.
	Words map[string]string
	// Bind, if set, rewrites ? and IN (?) for a driver that has other placeholders.
	Bind func(sql string) string
	// Spread rewrites a statement's lists for database/sql, which has none.
	Spread func(Statement) Statement
	// Conflict reports whether the database rolled back only to let another transaction pass.
	Conflict func(error) bool

	// Overreaches says that a claim also locks the first job past those it looks for, which
	// another worker's claim then skips.
	Overreaches bool

	// ComparesRows says that (a, b) > (?, ?) seeks in an index.
	ComparesRows bool
	// HasArrays says that a list is one value, which a statement can search and index.
	HasArrays bool
	// Returns says that UPDATE takes RETURNING.
	Returns bool

	// Adopt, if set, prepares a connection of the application's for the outbox's use.
	Adopt func(Pipe)

	// ReadBytes, if set, runs read in a transaction of the application's whose settings may garble bytes.
	ReadBytes func(c *Conn, read func(*Conn) error) error

	// Versions lists the applied migrations. It must neither begin a snapshot
	// that a later lock would outdate, nor a read that cannot become a write.
	Versions string
	// Survey is SurveyByRecursion or SurveyByPages.
	Survey func(c *Conn, saw func(Sighting)) error
	// LockKeys adds and locks a row for each of a list of keys, in that order.
	LockKeys func(c *Conn, keys [][]byte)

	// BeginMigration, if set, waits for other migrations and prepares for one.
	BeginMigration func(*Conn) error
	Migrations     []Migration
	Fence          Migration
}

// Mover is the three steps in every job's life, which a database that can chain
// statements takes in one each. Other databases use Stepwise.
type Mover interface {
	// Insert adds jobs whose job ids all differ, and fills in out.
	Insert(c *Conn, batch Batch, out []Inserted) error
	// Claim takes due jobs that have no keys, provided that Admit allows it.
	Claim(c *Conn, claim Claim, wants []Want, got func(*Job)) error
	// Finish moves jobs to the history, and counts those that the claim still had.
	Finish(c *Conn, group *Group)
}

var commonWords = map[string]string{
	"plain": fmt.Sprint(statePlain), "keyed": fmt.Sprint(stateKeyed),
	"parked": fmt.Sprint(stateParked), "running": fmt.Sprint(stateRunning),
	"queued":    fmt.Sprint("state < ", stateParked), // which lets the planner use the index of the queues
	"unclaimed": fmt.Sprintf("state = CASE WHEN mutex_keys IS NULL THEN %d ELSE %d END, worker = 0, claim = 0", statePlain, stateKeyed),
}

var word = regexp.MustCompile(`\{[a-z ]+\}`)

// translate turns shared SQL into this store's. The names go in last, so that
// nothing in a schema's name is taken for a word or a placeholder.
func (s *Store) translate(sql string) string {
	cached, _ := s.statements.Load(sql)
	if text, ok := cached.(string); ok {
		return text
	}
	text := word.ReplaceAllStringFunc(sql, func(w string) string {
		w = strings.Trim(w, "{}")
		return commonWords[w] + s.Words[w]
	})
	if s.Bind != nil {
		text = s.Bind(text)
	}
	text = s.rename(text)
	s.statements.Store(sql, text)
	return text
}

// rename puts in the tables' names. An index is in its table's schema without saying so.
func (s *Store) rename(sql string) string {
	const index = "INDEX IF NOT EXISTS "
	return strings.NewReplacer(index+DefaultPrefix, index+s.Prefix, DefaultPrefix, s.Qualified()).Replace(sql)
}
