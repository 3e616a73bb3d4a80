package store

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// Inline is Dialect.Spread for a database without arrays. It gives each item of a
// list a placeholder, and writes numbers into the text.
func Inline(s Statement) Statement { return new(inliner).spread(s) }

// InlineAll is Inline that also writes short texts in, as hexadecimal, which no text
// can break out of. A statement without arguments needs no round trip to prepare it.
func InlineAll(s Statement) Statement { return (&inliner{longest: 4096}).spread(s) }

func (in *inliner) spread(s Statement) Statement {
	rest := s.SQL
	for _, arg := range s.Args {
		var before string
		before, rest, _ = strings.Cut(rest, "?")
		in.text = append(in.text, before...)
		in.add(arg)
	}
	s.SQL, s.Args = string(in.text)+rest, in.args
	return s
}

type inliner struct {
	longest int // of the texts to write in
	text    []byte
	args    []any
}

func (in *inliner) add(arg any) {
	switch arg := arg.(type) {
	case bool:
		in.text = strconv.AppendBool(in.text, arg)
	case int:
		in.number(int64(arg))
	case int64:
		in.number(arg)
	case []int64:
		join(in, arg, ",", in.number)
	case []byte:
		in.bytes(arg)
	case [][]byte:
		join(in, arg, ",", in.bytes)
	case Tuples:
		join(in, arg, "),(", func(tuple []any) { join(in, tuple, ",", in.add) })
	case cases:
		join(in, arg, " ", in.when)
	case string:
		if !in.hex([]byte(arg)) {
			in.placeholder(arg)
		}
	case expression:
		in.text = append(in.text, arg...)
	default:
		in.placeholder(arg)
	}
}

// expression is SQL of our own in the place of an argument, for Inline.
type expression string

// cases is the branches of a CASE, each a value and its result.
type cases [][2]any

func (in *inliner) when(branch [2]any) {
	in.text = append(in.text, "WHEN "...)
	join(in, branch[:], " THEN ", in.add)
}

func (in *inliner) number(n int64) { in.text = strconv.AppendInt(in.text, n, 10) }

func (in *inliner) bytes(b []byte) {
	if b == nil {
		in.text = append(in.text, "NULL"...)
	} else if !in.hex(b) {
		in.placeholder(b)
	}
}

func (in *inliner) hex(b []byte) bool {
	fits := len(b) < in.longest
	if fits {
		in.text = append(hex.AppendEncode(append(in.text, "X'"...), b), '\'')
	}
	return fits
}

func (in *inliner) placeholder(arg any) {
	in.text, in.args = append(in.text, '?'), append(in.args, arg)
}

func join[T any](in *inliner, items []T, separator string, add func(T)) {
	for i, item := range items {
		if i > 0 {
			in.text = append(in.text, separator...)
		}
		add(item)
	}
}
