package shard

import (
	"strings"

	"github.com/holdfast/holdfast/internal/mono"
)

// firstSequence makes all sequence numbers 12 digits wide, so that they compare as text.
const firstSequence int64 = 1e11

// ditto stands for the field of the operation before.
const ditto = "#"

// batch is one call of the script, as scripts/lua/batch.lua lays it out.
type batch struct {
	slot     string
	sequence int64
	dated    mono.Instant // its validity counts from here
	ops      []Op
	inConvoy bool

	// The latest call, whose memory the next one reuses if the client is private.
	trip trip
	text []byte

	answers      []Words
	unreplicated bool // some replica may not have what they tell of
}

// newUnslotted returns a batch that the shard need not remember.
func newUnslotted(ops []Op) *batch { return &batch{slot: noSlot, dated: mono.Now(), ops: ops} }

// binding reports whether the batch waits for replicas. A check's or a patrol's, which is empty, does.
func (b *batch) binding() bool {
	for i := range b.ops {
		if b.ops[i].binding() {
			return true
		}
	}
	return len(b.ops) == 0 && b.slot == noSlot
}

func (b *batch) answer(i int, sent, now mono.Instant) Answer {
	return Answer{Line: b.answers[i], Sent: sent, Took: now.Sub(sent), Unreplicated: b.unreplicated && b.ops[i].binding()}
}

// encode returns the whole command.
func (b *batch) encode(s *Shard, g greeting) []any {
	ops, notAfter := b.ops, s.serverStart.Load()+seconds(b.dated.Add(validity))
	if b.text = b.text[:0]; !s.Private || b.text == nil {
		b.text, b.trip.args = make([]byte, 0, 36*len(ops)+128), make([]any, 0, len(s.preamble)+len(ops)+14)
	}
	for i := range ops {
		b.text = appendID(b.text, &ops[i].ID)
	}
	args := append(append(b.trip.args[:0], s.preamble...), g.text, notAfter, firstSequence+b.sequence, b.text, b.slot)
	for i := range ops {
		if i > 0 && ops[i].Field == ops[i-1].Field {
			args = append(args, ditto)
		} else {
			args = append(args, ops[i].Field)
		}
	}
	for len(ops) > 0 {
		action, n, from := &ops[0].Action, 1, len(b.text)
		for n < len(ops) && ops[n].Action == *action {
			n++
		}
		b.text = action.Request.appendTo(b.text, s.client)
		args = append(args, action.Verb, action.Number, b.text[from:], n)
		ops = ops[n:]
	}
	return append(args, g.token)
}

// decode fills in the answers, and returns the result's first line.
func (b *batch) decode(result string) Words {
	header, result, _ := strings.Cut(result, "\n")
	var line, answer string
	b.answers = b.answers[:0]
	for range b.ops {
		if line, result, _ = strings.Cut(result, "\n"); line != "" {
			answer = line
		}
		b.answers = append(b.answers, Words(answer))
	}
	return Words(header)
}
