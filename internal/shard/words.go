package shard

import (
	"strconv"
	"strings"
	"time"
)

// Words reads a line from the script. Past its end it yields zero values.
type Words string

// Next returns the next word as it is.
func (w *Words) Next() string {
	word, rest, _ := strings.Cut(string(*w), " ")
	*w = Words(rest)
	return word
}

// Text returns the next word with Escape undone.
func (w *Words) Text() string { return Unescape(w.Next()) }

// Int64 returns the next word as a number.
func (w *Words) Int64() int64 {
	n, _ := strconv.ParseInt(w.Next(), 10, 64)
	return n
}

// Int returns the next word as a count.
func (w *Words) Int() int { return int(w.Int64()) }

// Duration returns the next word as milliseconds.
func (w *Words) Duration() time.Duration { return time.Duration(w.Int64()) * time.Millisecond }

// Priority returns the next word as a Request's priority.
func (w *Words) Priority() int {
	rank, _ := strconv.ParseUint(w.Next(), 16, 64)
	return int(rank ^ priorityMask) //nolint:gosec // undoes Request.appendTo
}
