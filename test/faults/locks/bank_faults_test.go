//go:build unix

package locks_test

import (
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

var frozenAfterRead = fault{name: "Teller paused between read and write", inject: func(e *episode) { e.freeze(e.clients[0], freezeAfterRead) }}

var bankFaults = []fault{
	frozenAfterRead,
	{name: "Teller paused between grant and fence", inject: func(e *episode) {
		c := pick(e.random, e.clients[:]...)
		result := e.freeze(c, freezeBeforeFence)
		if result == failed { // on a connection that an earlier fault had broken
			result = e.freeze(c, freezeBeforeFence)
		}
		require.Equal(e, refused, result)
	}},
	{name: "Database killed and restarted", inject: func(e *episode) {
		e.vault.Server.Crash()
		require.NoError(e, e.vault.Server.Restart())
	}},
	{name: "Database connections cut, 5 times", inject: func(e *episode) {
		for range 5 {
			e.vault.proxy.Stall(pick(e.random, toxic.ToServer, toxic.ToClient))
			time.Sleep(200 * time.Millisecond)
			e.vault.proxy.Drop()
			e.vault.proxy.Heal()
			time.Sleep(200 * time.Millisecond)
		}
	}},
}

// freeze stops a teller that holds two accounts until another has moved money
// between just one of them and a third, and returns how the first one's transfer ends.
func (e *episode) freeze(c *client, trap syscall.Signal) outcome {
	next := func(what string, match func(transfer) bool) transfer {
		var i int
		e.await(func() string {
			i = slices.IndexFunc(e.transfers, match)
			return unless(i >= 0, what)
		})
		return e.transfers[i]
	}
	start := soak.Now()
	e.signal(trap, c)
	stale := next("frozen teller", func(t transfer) bool { return t.Outcome == frozen && t.At > start })
	shared := func(account int) bool { return account == stale.Source || account == stale.Target }
	next("transfer past the frozen teller", func(t transfer) bool {
		return t.Outcome == committed && t.Granted > stale.At && shared(t.Source) != shared(t.Target)
	})
	e.signal(syscall.SIGCONT, c)
	return next("end of the frozen transfer", func(t transfer) bool { return t.ID == stale.ID && t.Outcome != frozen }).Outcome
}
