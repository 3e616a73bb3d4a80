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
	key := appendPadded(make([]byte, 0, 256), uint64(len(argument)), 2)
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

// claim makes request one for this object. Only the claimant may re-enter.
func (o *object) claim(request *shard.Request, mode Mode, claimant, note string) {
	b := append(o.appendClaim(make([]byte, 0, 512), request, mode, claimant), " ="...)
	for _, field := range o.argument {
		b = append(append(b, ','), shard.Escape(field)...)
	}
	request.Tail = string(append(append(append(b, " ="...), shard.Escape(note)...), " -"...))
}

// list makes request one for the tickets that overlap this object, in the sections from a position on.
func (o *object) list(request *shard.Request, sections, position string) {
	request.Tail = fmt.Sprintf("%s %s %s -", o.appendClaim(nil, request, ExclusiveOnce, ""), sections, position)
}

// appendClaim also gives request a permit if it has a wildcard, and otherwise none.
func (o *object) appendClaim(b []byte, request *shard.Request, mode Mode, claimant string) []byte {
	if request.Permits = 0; o.wild {
		request.Permits = 1
	}
	b = strconv.AppendInt(append(b, ' ', '#'), int64(slices.Index(modes, mode)), 10)
	b = appendDigest(b, claimant, claimant == "")
	b = appendPadded(b, uint64(request.Priority)+1<<63, 20) //nolint:gosec // in the order of the signed numbers
	return append(b, o.key...)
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
