package test_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
)

func TestFixedTTLEndsBeforeTheNextGrant(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		start := time.Now()
		lease := e.held(m.Lock(e.ctx, holdfast.WithFixedTTL(ttl)))
		e.held(e.open().Mutex("m").Lock(e.ctx))
		require.Error(e, lease.Context().Err())
		assert.WithinRange(e, e.lost(lease), start.Add(ttl-time.Millisecond), start.Add(ttl+slack))
	})
}

func TestExtendAddsToTheTimeLeft(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		start := time.Now()
		lease := e.held(m.Lock(e.ctx, holdfast.WithFixedTTL(ttl)))
		require.NoError(e, lease.Extend(e.ctx, ttl))
		require.NoError(e, e.open().Mutex("m").Extend(e.ctx, lease.ID(), ttl))
		assert.WithinRange(e, e.lost(lease), start.Add(3*ttl-ttl/10), start.Add(3*ttl+slack))
	})
}

func TestRenewalNeverShortensALease(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m", holdfast.WithTTL(ttl))
		lease := e.held(m.Lock(e.ctx))
		require.NoError(e, lease.Extend(e.ctx, time.Hour))
		time.Sleep(ttl)
		assert.Greater(e, e.status(m).Holders[0].TimeLeft, 59*time.Minute)
	})
}

func TestMaxHoldStopsRenewal(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m", holdfast.WithTTL(ttl), holdfast.WithMaxHold(2*ttl))
		start := time.Now()
		lease := e.held(m.Lock(e.ctx))
		assert.WithinRange(e, e.lost(lease), start.Add(2*ttl), start.Add(3*ttl+slack))
		e.until("the lock is free", func() bool { return e.status(m).Available == 1 })
	})
}

func TestOptionsAreInheritedAndSwitchedOff(t *testing.T) {
	each(t, func(e env) {
		f := e.open(holdfast.WithOwner("factory"), holdfast.WithFixedTTL(ttl), holdfast.WithMaxHold(time.Millisecond),
			holdfast.WithWait(time.Nanosecond), holdfast.WithTTL(ttl), holdfast.WithFixedTTL(ttl))
		off := []holdfast.Option{holdfast.WithWait(0), holdfast.WithMaxHold(0)}
		inherited := e.held(f.Mutex("a").Lock(e.ctx, holdfast.WithWait(0)))
		byZero := e.held(f.Mutex("b", holdfast.WithOwner("handle"), holdfast.WithFixedTTL(0)).Lock(e.ctx, off...))
		byTTL := e.held(f.Mutex("c", off...).Lock(e.ctx, holdfast.WithOwner("call"), holdfast.WithTTL(ttl)))
		for name, owner := range map[string]string{"a": "factory", "b": "handle", "c": "call"} {
			assert.Equal(e, owner, e.status(f.Mutex(name)).Holders[0].Owner)
		}

		e.lost(inherited)
		time.Sleep(ttl)
		e.release(byZero)
		e.release(byTTL)
	})
}

func TestTokensGrowAcrossExpiryResetAndLossOfData(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m", holdfast.WithFixedTTL(ttl))
		tokens := []int64{time.Now().Add(-time.Second).UnixMicro()}
		for _, end := range []func(){
			func() {},
			func() { require.NoError(e, m.Reset(e.ctx)) },
			func() { require.NoError(e, e.redis().FlushAll(e.ctx).Err()) },
			func() {},
		} {
			tokens = append(tokens, e.held(m.Lock(e.ctx)).Token())
			end()
		}
		assert.IsIncreasing(e, append(tokens, time.Now().Add(time.Second).UnixMicro()))
	})
}

func TestTokensGrowWhileTheClockIsBehind(t *testing.T) {
	each(t, func(e env) {
		m := e.open().Mutex("m")
		last := time.Now().Add(time.Hour).UnixMicro()
		require.NoError(e, e.redis().HSet(e.ctx, "holdfast:{0}:state", "#token", last).Err())
		lease := e.held(m.Lock(e.ctx))
		assert.Equal(e, last+1, lease.Token(), "all 16 digits")
		wait := e.enqueue(m)
		e.release(lease)
		assert.Greater(e, e.granted(wait).Token(), lease.Token())
	})
}
