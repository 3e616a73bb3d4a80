package waitqueue

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The script deals in lines of words. Names and owners are percent-encoded, so
// that each is one word whatever it holds.

// everyLock is the field of the nameless lock, whose watchers hear of all others.
const everyLock = "L"

func fieldOf(name string) string { return everyLock + url.PathEscape(name) }

func nameOf(field string) string { return unescape(strings.TrimPrefix(field, everyLock)) }

func unescape(word string) string {
	text, _ := url.PathUnescape(word) // the script returns only what we escaped
	return text
}

// request is what the script is told about a caller; see scripts/lua/store.lua.
type request struct {
	id       string
	client   string
	kind     Kind
	size     int
	permits  int
	priority Priority
	place    time.Duration // how long its place in line lasts; 0 for a try
	owner    string
}

// priorityMask flips a priority's bits so that higher ones sort first as text.
const priorityMask = math.MaxInt64

func (r request) encode() string {
	var rank [8]byte
	binary.BigEndian.PutUint64(rank[:], uint64(r.priority)^priorityMask) //nolint:gosec // the bits are wanted

	b := make([]byte, 0, 192)
	b = append(append(b, r.id...), ' ')
	b = append(append(b, r.client...), ' ')
	b = append(append(b, r.kind...), ' ')
	b = append(strconv.AppendInt(b, int64(r.size), 10), ' ')
	b = append(strconv.AppendInt(b, int64(r.permits), 10), ' ')
	b = append(hex.AppendEncode(b, rank[:]), ' ')
	b = append(strconv.AppendInt(b, millis(r.place), 10), ' ')
	return string(append(b, url.PathEscape(r.owner)...))
}

// millis rounds up, so that Redis never grants less than was asked.
func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

// words reads a line from the script. Past its end it yields zero values.
type words string

func (w *words) next() string {
	word, rest, _ := strings.Cut(string(*w), " ")
	*w = words(rest)
	return word
}

func (w *words) text() string { return unescape(w.next()) }

func (w *words) int64() int64 {
	n, _ := strconv.ParseInt(w.next(), 10, 64)
	return n
}

func (w *words) int() int { return int(w.int64()) }

func (w *words) duration() time.Duration { return time.Duration(w.int64()) * time.Millisecond }

func (w *words) priority() Priority {
	rank, _ := strconv.ParseUint(w.next(), 16, 64)
	return Priority(rank ^ priorityMask) //nolint:gosec // undoes encode
}
