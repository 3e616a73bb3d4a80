//go:build unix

package test_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPausedHolderLearnsOfItsLossAndSparesTheSuccessor(t *testing.T) {
	each(t, func(e env) {
		s := e.open().Semaphore("s", 1)
		c := e.spawn("hold", 1)
		c.Expect("held")
		require.NoError(e, c.Signal(syscall.SIGSTOP))
		successor := e.held(s.Acquire(e.ctx, 1))

		c.GoOn()
		require.NoError(e, c.Signal(syscall.SIGCONT))
		c.Expect("ended: true lost: true")
		assert.Equal(e, successor.ID(), e.status(s).Holders[0].ID)
		e.release(successor)
	})
}
