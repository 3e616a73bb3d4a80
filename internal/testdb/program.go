// Package testdb starts private SQL servers on loopback, for tests and benchmarks.
package testdb

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Kind is a make of server.
type Kind string

// The kinds.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	SQLite   Kind = "sqlite"
	// PgBouncer is for Each alone, which gives the test a Postgres database behind one in transaction mode.
	PgBouncer Kind = "pgbouncer"
)

// Program is an installed server.
type Program struct {
	Kind Kind
	Name string // such as postgres-15.18
	Path string
}

var versionLine = regexp.MustCompile(`(?:\(PostgreSQL\)|Ver) ([\d.]+)`)

// directories returns the PATH, and the places where Debian puts servers.
func directories() []string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	return slices.Concat(filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"})
}

// Installed returns each distinct version of PostgreSQL, MySQL and MariaDB.
var Installed = sync.OnceValue(func() []Program {
	var programs []Program
	for _, dir := range directories() {
		for _, file := range []string{"postgres", "mariadbd", "mysqld"} {
			p := Program{Kind: MySQL, Path: filepath.Join(dir, file)}
			out, _ := exec.CommandContext(context.Background(), p.Path, "--version").Output() // most paths do not exist
			match := versionLine.FindStringSubmatch(string(out))
			switch {
			case match == nil:
				continue
			case file == "postgres":
				p.Kind = Postgres
			case strings.Contains(string(out), "MariaDB"):
				p.Kind = MariaDB
			}
			p.Name = string(p.Kind) + "-" + match[1]
			if !slices.ContainsFunc(programs, func(known Program) bool { return known.Name == p.Name }) {
				programs = append(programs, p)
			}
		}
	}
	return programs
})

// Find returns the first installed program of a kind.
func Find(kind Kind) (Program, bool) {
	i := slices.IndexFunc(Installed(), func(p Program) bool { return p.Kind == kind })
	if i < 0 {
		return Program{}, false
	}
	return Installed()[i], true
}

// lookUp returns the path of a tool, or "".
func lookUp(tool string, first ...string) string {
	for _, dir := range append(first, directories()...) {
		if path, err := exec.LookPath(filepath.Join(dir, tool)); err == nil {
			return path
		}
	}
	return ""
}
