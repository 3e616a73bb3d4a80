package testdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/testserver"
)

// Server is a running server. Stop, Crash and Restart are for one goroutine at a time.
type Server struct {
	Program
	Addr string

	dir        string
	port       int
	durability Durability
	process    *os.Process
	end        func() // ends the process, and waits for it and its children
	databases  atomic.Int64
}

// Durability says whether a server waits for the disk at each commit.
// Either way a commit reaches the operating system, and so survives a Crash.
type Durability bool

// Benchmarks need durable servers, and tests do better with hasty ones.
const (
	Durable Durability = true
	Hasty   Durability = false
)

// Start runs the program on a free port, with its default settings.
func (p Program) Start(durability Durability) (*Server, error) {
	dir, err := os.MkdirTemp("", "holdfast-"+string(p.Kind)+"-")
	if err != nil {
		return nil, err
	}
	var server *Server
	if err = p.initialise(dir); err == nil {
		server, err = testserver.OnFreePort(func(port int) (*Server, error) {
			s := &Server{Program: p, Addr: fmt.Sprint("127.0.0.1:", port), dir: dir, port: port, durability: durability}
			return s, s.Restart()
		})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return server, nil
}

// Stop ends the server and deletes its data.
func (s *Server) Stop() {
	s.end()
	_ = os.RemoveAll(s.dir)
}

// Crash is kill -9 for all of the server's processes.
func (s *Server) Crash() {
	killFamily(s.process)
	s.end()
}

// Restart runs a crashed server again, on its port and with its data, and returns once it takes connections.
func (s *Server) Restart() error {
	cmd, ready, signal := s.mysqlCommand(), "ready for connections", os.Kill
	if s.Kind == Postgres {
		cmd, ready, signal = s.postgresCommand(), "ready to accept connections", syscall.SIGQUIT
		if err := demote(cmd, s.dir); err != nil {
			return err
		}
	}
	end, err := testserver.Launch(cmd, ready, signal)
	if err == nil {
		s.process, s.end = cmd.Process, end
	}
	return err
}

func command(path string, args ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), path, args...)
}

// mysqlArgs has what MySQL and MariaDB take, to set their data up and to run.
func mysqlArgs(dir string, more ...string) []string {
	args := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return append(args, more...)
}

func (p Program) initialise(dir string) error {
	var cmd *exec.Cmd
	switch p.Kind {
	case Postgres:
		cmd = command(lookUp("initdb", filepath.Dir(p.Path)), "-D", filepath.Join(dir, "data"), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
		if err := demote(cmd, dir); err != nil {
			return err
		}
	case MariaDB:
		cmd = command(lookUp("mariadb-install-db", filepath.Dir(p.Path)), mysqlArgs(dir, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	default:
		cmd = command(p.Path, mysqlArgs(dir, "--initialize-insecure")...)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot set up %s: %w\n%s", p.Name, err, out)
	}
	return nil
}

func (s *Server) postgresCommand() *exec.Cmd {
	return command(s.Path, "-D", filepath.Join(s.dir, "data"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", s.dir,
		"-c", "max_connections=400", "-c", "fsync="+strconv.FormatBool(bool(s.durability)))
}

func (s *Server) mysqlCommand() *exec.Cmd {
	args := mysqlArgs(s.dir, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.port), "--socket="+filepath.Join(s.dir, "socket"),
		"--max-connections=400", "--loose-mysqlx=OFF")
	if !s.durability {
		args = append(args, "--innodb-flush-log-at-trx-commit=2", "--skip-log-bin", "--innodb-file-per-table=OFF")
	}
	return command(s.Path, args...)
}

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase(ctx context.Context) (string, error) {
	base, first, query := "mysql://root@"+s.Addr+"/", "", ""
	if s.Kind == Postgres {
		base, first, query = "postgres://postgres@"+s.Addr+"/", "postgres", "?sslmode=disable"
	}
	admin, err := database.Open(ctx, base+first+query)
	if err != nil {
		return "", err
	}
	defer admin.Close()
	name := fmt.Sprint("db", s.databases.Add(1))
	_, err = admin.SQL.ExecContext(ctx, "CREATE DATABASE "+name)
	return base + name + query, err
}
