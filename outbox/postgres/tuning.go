package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// tuning is settings, each as name=value.
type tuning []string

// byIndexOnly leaves the planner only indexes. A queue is empty one moment and huge the
// next, and a plan that was made for the one would read all of the other. It also
// asks for bytes as hex, the one form that pgx reads where results come as text.
var byIndexOnly = tuning{
	"enable_seqscan=off", "enable_bitmapscan=off", "enable_sort=off", "enable_hashjoin=off", "enable_mergejoin=off",
	"jit=off", "plan_cache_mode=force_generic_plan", "bytea_output=hex",
}

// impatient also has the server end a transaction after idle of silence.
func impatient(idle time.Duration) tuning {
	return byIndexOnly.with("idle_in_transaction_session_timeout", idle)
}

func workerTuning(patience time.Duration) tuning {
	return impatient(patience).with("statement_timeout", patience).with("tcp_user_timeout", patience)
}

func (t tuning) with(name string, d time.Duration) tuning {
	return append(slices.Clip(t), fmt.Sprint(name, "=", d.Milliseconds()))
}

// forTransaction returns a statement that is safe on a borrowed connection and behind a pooler.
func (t tuning) forTransaction() string { return t.statement(true) }

func (t tuning) statement(local bool) string {
	calls := make([]string, len(t))
	for i, setting := range t {
		name, value, _ := strings.Cut(setting, "=")
		calls[i] = fmt.Sprintf("set_config('%s', '%s', %t)", name, value, local)
	}
	return "SELECT " + strings.Join(calls, ", ")
}

const tunedKey = "holdfast.tuned"

// tuneSessions tunes the connections of a pool of our own for good, which spares each transaction a statement.
// It leaves alone those that lead to a pooler, and all if the application has a hook that might reset them.
func tuneSessions(config *pgxpool.Config, t tuning) {
	if config.PrepareConn != nil || config.BeforeAcquire != nil || config.AfterRelease != nil { //nolint:staticcheck // applications still set it
		return
	}
	theirs := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if theirs != nil {
			if err := theirs(ctx, conn); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		if direct, err := isDirect(ctx, conn); err != nil || !direct {
			return err
		}
		conn.PgConn().CustomData()[tunedKey] = true
		_, err := conn.Exec(ctx, t.statement(false))
		return err
	}
}

func isTuned(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[tunedKey] != nil }

// isDirect reports whether the connection has a server process to itself. A pooler makes up the id that it gives.
func isDirect(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid uint32
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&pid)
	return pid == conn.PgConn().PID(), err
}
