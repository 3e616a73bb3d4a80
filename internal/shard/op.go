package shard

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Op is one operation. The files in scripts/lua/ops say what each verb takes.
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

// encode writes r as scripts/lua/store.lua describes.
func (r *Request) encode(client string) string {
	if r.Kind == "" {
		return ""
	}
	var rank [8]byte
	binary.BigEndian.PutUint64(rank[:], uint64(r.Priority)^priorityMask) //nolint:gosec // the bits are wanted

	b := make([]byte, 0, 128+len(r.Tail))
	b = append(append(b, client...), ' ')
	b = append(append(b, r.Kind...), ' ')
	b = append(strconv.AppendInt(b, int64(r.Size), 10), ' ')
	b = append(strconv.AppendInt(b, int64(r.Permits), 10), ' ')
	b = append(hex.AppendEncode(b, rank[:]), ' ')
	b = append(strconv.AppendInt(b, Millis(r.Place), 10), ' ')
	return string(append(append(b, Escape(r.Owner)...), r.Tail...))
}

// Escape makes any text one word of printable ASCII, without a #.
func Escape(text string) string { return url.PathEscape(text) }

// Unescape undoes Escape.
func Unescape(word string) string {
	text, _ := url.PathUnescape(word) // the script returns only what we escaped
	return text
}

const idLength = 36

// writeID writes id.String() without its allocation.
func writeID(to *strings.Builder, id uuid.UUID) {
	b := make([]byte, 0, idLength)
	b = append(hex.AppendEncode(b, id[:4]), '-')
	b = append(hex.AppendEncode(b, id[4:6]), '-')
	b = append(hex.AppendEncode(b, id[6:8]), '-')
	b = append(hex.AppendEncode(b, id[8:10]), '-')
	to.Write(hex.AppendEncode(b, id[10:]))
}

// Millis rounds up, so that Redis never grants less than was asked.
func Millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
