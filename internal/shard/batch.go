package shard

import "strings"

// firstSequence makes all sequence numbers 12 digits wide, so that they compare as text.
const firstSequence int64 = 1e11

// batch is one call of the script, as scripts/lua/batch.lua lays it out.
type batch struct {
	slot     string
	sequence int64
	ops      []Op
	answers  []Words
	args     []any
}

func (b *batch) encode(format, client string, notAfter int64) []any {
	ops := b.ops
	ids := make([]byte, 0, 36*len(ops))
	for i := range ops {
		ids = appendID(ids, ops[i].ID)
	}
	args := b.args[:0]
	args = append(args, format, notAfter, firstSequence+b.sequence, ids, &b.slot)
	for i := range ops {
		args = append(args, &ops[i].Field) // unlike the string, its address needs no allocation
	}
	for len(ops) > 0 {
		action, n := &ops[0].Action, 1
		for n < len(ops) && ops[n].Action == *action {
			n++
		}
		args = append(args, &action.Verb, &action.Number, action.Request.encode(client), n)
		ops = ops[n:]
	}
	b.args = args
	return args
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
