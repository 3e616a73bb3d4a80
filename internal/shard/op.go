package shard

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Op is one operation. What each verb takes is said where scripts/lua defines it.
type Op struct {
	Field string    // the lock's escaped name
	ID    uuid.UUID // of the ticket, if there is one
	Action
}

// Action is the part of an Op that neighbours in a batch often share. It is sent
// once for all of them.
type Action struct {
	Verb    string
	Number  int64
	Request Request
}

// Request describes a caller to the script, if the verb needs that.
type Request struct {
	Kind     string
	Size     int
	Permits  int
	Priority int
	Place    time.Duration // how long a place in line lasts; 0 for a try
	Owner    string
	Tail     string // follows the owner as it is: the words that scripts/lua/objects/index.lua describes, or a scan's
}

var skip = Op{Action: Action{Verb: "skip"}}

// priorityMask flips a priority's bits so that higher ones sort first as text.
const priorityMask = math.MaxInt64

// appendTo appends r as scripts/lua/core/record.lua describes.
func (r *Request) appendTo(b []byte, client string) []byte {
	if r.Kind == "" {
		return b
	}
	var rank [8]byte
	binary.BigEndian.PutUint64(rank[:], uint64(r.Priority)^priorityMask) //nolint:gosec // the bits are wanted

	b = append(append(b, client...), ' ')
	b = append(append(b, r.Kind...), ' ')
	b = append(strconv.AppendInt(b, int64(r.Size), 10), ' ')
	b = append(strconv.AppendInt(b, int64(r.Permits), 10), ' ')
	b = append(hex.AppendEncode(b, rank[:]), ' ')
	b = append(strconv.AppendInt(b, Millis(r.Place), 10), ' ')
	return append(append(b, Escape(r.Owner)...), r.Tail...)
}

// Escape makes any text one word of printable ASCII, without a #.
func Escape(text string) string { return url.PathEscape(text) }

// Unescape undoes Escape.
func Unescape(word string) string {
	text, _ := url.PathUnescape(word) // the script returns only what we escaped
	return text
}

// appendID appends id.String() without its allocation.
func appendID(to []byte, id *uuid.UUID) []byte {
	const digits = "0123456789abcdef"
	text := [...]byte{8: '-', 13: '-', 18: '-', 23: '-', 35: 0}
	for i, at := range [...]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34} {
		text[at], text[at+1] = digits[id[i]>>4], digits[id[i]&15]
	}
	return append(to, text[:]...)
}

// Millis rounds up, so that Redis never grants less than was asked.
func Millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
