//go:build unix

package jobs_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

// pause stops a child, and returns the function that resumes it with a line to read.
func (e env) pause(child *testserver.Child) (resume func()) {
	require.NoError(e, child.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(child.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(e, err)
	return func() {
		child.GoOn()
		require.NoError(e, child.Signal(syscall.SIGCONT))
	}
}

func TestAPausedWorkersReportIsIgnored(t *testing.T) {
	each(t, func(e env) {
		box := e.box(shortTTL)
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(2, "k")...)
		child := e.spawn("hang", ttl.String())
		child.Expect("running 0")
		writer := e.begin() // on SQLite, so that the child is not stopped with the database locked
		resume := e.pause(child)
		require.NoError(e, writer.Rollback())
		e.start(box)
		e.expect(calls, 0)

		resume()
		child.Expect("interrupted")
		e.untilCount("holdfast_workers", 2)
		silence(e, calls)
		assert.Equal(e, outbox.Stats{Running: 1, Parked: 1}, e.stats("keyed"))
	})
}

func TestAPausedWorkersContextsHaveEndedTheMomentItWakes(t *testing.T) {
	each(t, func(e env) {
		e.enqueue(outbox.Define(e.box(), keyed), key(0, "k"))
		child := e.spawn("spin", ttl.String())
		child.Expect("running")
		time.Sleep(moment) // for it to be back from printing
		resume := e.pause(child)
		time.Sleep(ttl + moment)
		resume()
		child.Expect("fooled: false")
	}, testdb.SQLite)
}

func TestAHolderPausedPastItsTTLCannotCommit(t *testing.T) {
	each(t, func(e env) {
		e.exec(createLedger)
		server := e.redis()
		child := e.spawn("late", server.Addr)
		child.Expect("waiting")
		resume := e.pause(child)
		require.NoError(e, book(e.ctx, e.db, e.lock(e.locks(server), "account"), "successor", func() {}))

		resume()
		child.Expect("stale")
		assert.Equal(e, "1", e.count("ledger WHERE who = 'successor'"))
		assert.Equal(e, []string{"1", "1"}, []string{e.count("ledger"), e.count("holdfast_jobs")})
	})
}

func TestAHolderPausedInsideItsTransactionNeverCommitsAfterItsSuccessor(t *testing.T) {
	each(t, func(e env) {
		e.exec(createLedger)
		server := e.redis()
		child := e.spawn("dawdle", server.Addr)
		child.Expect("waiting")
		resume := e.pause(child)
		lease := e.lock(e.locks(server), "account")

		if e.Kind == testdb.SQLite { // which has no idle timeout, so the successor waits
			time.AfterFunc(moment, resume)
			require.NoError(e, book(e.ctx, e.db, lease, "successor", func() { assert.Equal(e, "1", e.count("ledger")) }))
			child.Expect("committed")
			return
		}
		require.NoError(e, book(e.ctx, e.db, lease, "successor", func() {}))
		resume()
		child.Expect("failed")
		assert.Equal(e, []string{"1", "1"}, []string{e.count("ledger"), e.count("holdfast_jobs")})
	})
}
