package test_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

// The script has a shortcut for a name that has holders and nothing else. These tests add one thing each.

func atQuietDesk(t *testing.T, test func(desk)) {
	atDesk(t, func(d desk) {
		d.take("bystander E 0", holdfast.WithFixedTTL(time.Hour)).Detach()
		test(d)
	})
}

func TestTheOnlyObserverOfAnObjectIsWoken(t *testing.T) {
	atQuietDesk(t, func(d desk) {
		lease := d.take("a E 1")
		observed := background(func() error { return d.Object("1").Observe(d.ctx) })
		d.until("it observes", func() bool { return d.status(d.Object("1")).Observing == 1 })
		d.release(lease)
		assert.NoError(d, receive(d.env, observed))
	})
}

func TestTheOnlySubscriberHearsOfAnObject(t *testing.T) {
	atQuietDesk(t, func(d desk) {
		for _, names := range [][]string{{d.Name()}, nil} {
			f := d.open()
			events := d.subscribe(f, names...)
			d.release(d.take("a E 1"))
			assert.Equal(d, holdfast.ObjectLocked, receive(d.env, events).Kind)
			assert.Equal(d, holdfast.ObjectUnlocked, receive(d.env, events).Kind)
			require.NoError(d, f.Close())
		}
	})
}

func TestAShortObjectLockExpiresBesideALongOne(t *testing.T) {
	atQuietDesk(t, func(d desk) {
		d.take("a E 1", holdfast.WithFixedTTL(ttl)).Detach()
		d.until("it has expired", func() bool { return d.status(d.Object("1")).Holding == 0 })
	})
}

func TestAFreeObjectIsNotGrantedAfterALoss(t *testing.T) {
	atQuietDesk(t, func(d desk) {
		restore := d.snapshot()
		d.take("a E 1").Detach()
		restore()
		d.recovering(d.TryLock(d.ctx, objectlock.Exclusive, []string{"1"}))
	})
}
