package shard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/scripts/lua"
)

const (
	// MaxBatch is the most operations in one call, which bounds how long it holds Redis.
	MaxBatch = 128

	// validity is how long after its date a copy of a batch may still run. A copy
	// dated later than patience after the first has only drops in it, and the shard
	// remembers a slot for longer than the two together. So nothing else can run twice.
	validity = 30 * time.Second

	// Again answers an operation that the call had no time left for.
	Again Words = "again"
)

var (
	batchSource = lua.Batch()
	batchHash   = redis.NewScript(batchSource).Hash()
	probeScript = redis.NewScript(lua.Probe)
)

// Check verifies that the shard is usable and agrees with this client's layout.
// It gives an outage a moment to pass, since the shard may be on its way to another node.
func (s *Shard) Check(ctx context.Context) error {
	for began := mono.Now(); ; time.Sleep(firstPause) {
		err := s.checkOnce(ctx)
		if !errors.Is(err, ErrUnavailable) || ctx.Err() != nil || mono.Now().Sub(began) > persistence {
			return err
		}
	}
}

func (s *Shard) checkOnce(ctx context.Context) error {
	now, err := probeScript.Run(ctx, s.rdb, s.keys, s.channel).Int64()
	if err != nil {
		return Classify(err)
	}
	s.setClock(now)
	_, err = s.Send(ctx, nil)
	return err
}

// Send runs operations at once, beside the slots, so they must be harmless to
// repeat or reorder. An operation that was not run is answered by Again.
func (s *Shard) Send(ctx context.Context, ops []Op) ([]Answer, error) {
	b := newUnslotted(ops)
	sent := b.dated
	if err := s.evaluate(ctx, b); err != nil {
		return nil, err
	}
	answers, now := make([]Answer, len(ops)), mono.Now()
	for i := range answers {
		answers[i] = b.answer(i, sent, now)
	}
	return answers, nil
}

// evaluate runs a batch, and waits for the replicas to have it if that matters.
func (s *Shard) evaluate(ctx context.Context, b *batch) error {
	sent := s.memory.recall()
	binding := b.binding()
	first := wait{timeout: briefWait}
	if binding {
		first.replicas = s.acksFor(sent.terms)
	}
	h, acks, err := s.call(ctx, b, sent, first)

	if needed := s.acksFor(h.terms); err == nil && acks < needed && (binding || h.epoch != sent.epoch) {
		h, acks, err = s.callPatiently(ctx, b, sent, needed)
		if err == nil && acks < min(needed, s.acksFor(h.terms)) {
			h.terms, err = s.reportShortage(ctx, h.terms, acks)
		}
	}
	if err != nil {
		return err
	}
	b.unreplicated = acks < s.acksFor(h.terms)
	if !s.learn(sent.terms, h, !b.unreplicated) {
		return errOvertaken
	}
	if !b.unreplicated {
		s.lastDurable.Store(int64(b.dated))
	}

	switch {
	case h.closedFor > 0:
		_ = s.noteOutage(fmt.Errorf("%w, for %v more", ErrRecovering, h.closedFor))
	case b.unreplicated && binding:
		_ = s.noteOutage(s.Unreplicated())
	default:
		s.outage.Store(nil)
	}
	return nil
}

// call makes one call of the script, and returns how many replicas have its effect.
func (s *Shard) call(ctx context.Context, b *batch, sent greeting, w wait) (h header, acks int, err error) {
	t := &b.trip
	*t = trip{args: b.encode(s, sent), wait: w, turn: t.turn}
	inConvoy := b.inConvoy && w.timeout <= briefWait
	if s.sendOnce(ctx, t, inConvoy); t.err != nil && redis.HasErrorPrefix(t.err, "NOSCRIPT") {
		t.args = append([]any{"eval", batchSource}, t.args[2:]...)
		s.sendOnce(ctx, t, false)
	}
	err = t.err
	// go-redis also says so of a Sentinel's or a node's client that it has just replaced.
	if errors.Is(err, redis.ErrClosed) && !errors.Is(s.rdb.Ping(ctx).Err(), redis.ErrClosed) {
		err = errors.New("its connection has just been replaced")
	}
	if err != nil {
		s.reroute(ctx)
		return h, 0, s.noteOutage(Classify(err))
	}

	line := b.decode(t.result)
	sequence := line.Next()
	s.setClock(line.Int64())
	if sequence == "late" {
		return h, 0, errLate
	}
	if strings.HasPrefix(sequence, "!") {
		s.sweep()
	}
	return readHeader(line, sent.terms), t.acks, nil
}

func (s *Shard) noteOutage(err error) error {
	s.outage.Store(&err)
	return err
}

func (s *Shard) setClock(now int64) { s.serverStart.Store(now - seconds(mono.Now())) }

func seconds(i mono.Instant) int64 { return int64(time.Duration(i) / time.Second) }
