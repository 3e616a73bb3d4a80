package waitqueue

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// Any is the field that overlaps every other.
const Any = "@"

// object is the argument of a handle on one object, or on all that a wildcard covers.
type object struct {
	argument []string
	key      string // as scripts/lua/objects/index.lua describes it
	wild     bool
	err      error
}

// claim is what a ticket for an object lock has beyond others. Refresh can shorten such a
// lease, so its deadline follows the answer to the latest request, and may move either way.
type claim struct {
	object *object
	mode   Mode
	heard  mono.Instant // when that request was sent; guarded by engine.mu
}

// Object returns a handle on the object locks of q's name that overlap argument.
func (q Queue) Object(argument []string) Queue {
	q.object = newObject(argument)
	return q
}

func newObject(argument []string) *object {
	if len(argument) > MaxFields {
		return &object{err: fmt.Errorf("holdfast: the argument has %d fields, over the limit of %d", len(argument), MaxFields)}
	}
	o := &object{argument: slices.Clone(argument), wild: slices.Contains(argument, Any)}
	key := appendPadded(make([]byte, 0, 2+digestWidth*len(argument)), uint64(len(argument)), 2)
	for i, field := range argument {
		if len(field) > MaxNameBytes {
			return &object{err: checkName(fmt.Sprint("field ", i+1, " of the argument"), field)}
		}
		key = appendDigest(key, field, field == Any)
	}
	o.key = string(key)
	return o
}

const digestWidth = 26

// appendDigest appends 86 bits of text's hash as digits, or zeros for none.
func appendDigest(to []byte, text string, none bool) []byte {
	const half = 1e13
	var sum [sha256.Size]byte
	if !none {
		sum = sha256.Sum256([]byte(text))
	}
	to = appendPadded(to, binary.BigEndian.Uint64(sum[:])%half, digestWidth/2)
	return appendPadded(to, binary.BigEndian.Uint64(sum[8:])%half, digestWidth/2)
}

func appendPadded(to []byte, n uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	return append(append(to, "00000000000000000000"[:width-len(digits)]...), digits...)
}

// claim makes request one for this object. The owner that may re-enter, and the note, are those in s.
func (o *object) claim(request *shard.Request, mode Mode, s settings) {
	var argument strings.Builder
	argument.WriteByte('=')
	for _, field := range o.argument {
		argument.WriteByte(',')
		argument.WriteString(shard.Escape(field))
	}
	o.encode(request, mode, s.owner, argument.String(), "="+shard.Escape(s.note))
}

func (o *object) encode(request *shard.Request, mode Mode, claimant, argument, note string) {
	b := make([]byte, 0, 256)
	b = strconv.AppendInt(append(b, ' ', '#'), int64(slices.Index(modes, mode)), 10)
	b = appendDigest(b, claimant, claimant == "")
	b = appendPadded(b, uint64(request.Priority)+1<<63, 20) //nolint:gosec // in the order of the signed numbers
	request.Tail, request.Permits = string(b)+o.key+" "+argument+" "+note+" -", 0
	if o.wild {
		request.Permits = 1
	}
}

func readArgument(word string) []string {
	fields := strings.Split(word, ",")[1:]
	for i, field := range fields {
		fields[i] = shard.Unescape(field)
	}
	return fields
}

func overlap(a, b []string) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool { return x == y || x == Any || y == Any })
}
