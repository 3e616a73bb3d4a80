package enqueue

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/waitqueue"
)

// lockWith returns a good request in which a later member overrides an earlier one.
func lockWith(member string) string { return lockOf("u", "1", "E", "ann", member) }

func longText(n int) string { return `"` + strings.Repeat("x", n) + `"` }

// badRequests gives the cause that each reply must name.
var badRequests = map[string]string{
	"":                       "incomplete",
	`{"OP":"1"`:              "incomplete",
	`{"OP":]`:                "not JSON",
	`[1]`:                    "must be a JSON object",
	`{}`:                     "OP is missing",
	`{"OP":"9"}`:             `OP "9" is unknown`,
	`{"OP":"1"}`:             "eleLock is missing",
	`{"OP":"1","eleLock":1}`: "eleLock must be an object",
	`{"OP":"2"}`:             "lockUUID is missing",
	`{"OP":3,"lockUUID":{}}`: "lockUUID must be a string or a number",

	"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n\r\n" + lockOf("u", "1", "E", "ann"): "not JSON",

	lockWith(`"uuid":null`):                                    "uuid is missing",
	lockWith(`"uuid":` + longText(961)):                        "uuid has 961 bytes",
	lockWith(`"name":""`):                                      "name is missing",
	lockWith(`"name":` + longText(989)):                        "name has 989 bytes",
	lockWith(`"name":"holdfast:enqueue:u"`):                    "reserved",
	lockWith(`"owner":` + longText(1025)):                      "owner has 1025 bytes",
	lockWith(`"mode":"Z"`):                                     `mode "Z" is unknown`,
	lockWith(`"argument":null`):                                "argument is missing",
	lockWith(`"argument":[1,null]`):                            "argument[1]: the field must be a string or a number",
	lockWith(`"argument":[1e999]`):                             "out of range",
	lockWith(`"argument":[` + longText(1025) + `]`):            "has 1025 bytes",
	lockWith(`"argument":[` + strings.Repeat("1,", 32) + `1]`): "more than 32 fields",
	lockWith(`"waitTime":-1`):                                  `waitTime is "-1"`,
	lockWith(`"timeout":"NaN"`):                                `timeout is "NaN"`,
	lockWith(`"timeout":1e15`):                                 "from 0 to 31536000000",
	lockWith(`"padding":` + longText(maxRequestBytes)):         "over the limit of 65536 bytes",
}

func TestNumbersAreSpelledAsInJavaScript(t *testing.T) {
	r, err := readRequest(strings.NewReader(lockWith(`"argument":[1.0,1.50,1e3,-0,-0.0,1E21,0.0000001,9007199254740993,"1.0","a\u002cb"]`)))
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "1.5", "1000", "0", "0", "1e+21", "1e-7", "9007199254740993", "1.0", "a,b"}, r.lock.argument)
}

func TestLooseFieldsMeanWhatCleanOnesDo(t *testing.T) {
	want := lockRequest{uuid: "u", name: "product", owner: "ann", argument: []string{"1"}, mode: "E", timeout: 15 * time.Minute}
	for _, member := range []string{
		`"argument":1`, `"argument":"1"`, `"mode":" e"`, `"waitTime":""`, `"waitTime":"0"`, `"timeout":0`, `"timeout":null`, `"timeout":899999.5`, `"other":{"a":["}"]}`,
	} {
		r, err := readRequest(iotest.OneByteReader(strings.NewReader(lockWith(member))))
		require.NoError(t, err, member)
		assert.Equal(t, want, r.lock, member)
	}
}

func FuzzReadRequest(f *testing.F) {
	for request := range badRequests {
		if len(request) < 4096 { // long seeds slow the fuzzer down
			f.Add([]byte(request))
		}
	}
	for _, request := range []string{lockWith(`"argument":[1.5,"@","é\n"],"timeout":"5"`), unlockOf("u"), promoteOf("u"), `{"OP":"4","lockName":null,"lockOwner":1}`} {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		whole := bytes.NewReader(data)
		r, err := readRequest(whole)
		require.LessOrEqual(t, len(data)-whole.Len(), maxRequestBytes)
		pieces, piecesErr := readRequest(iotest.OneByteReader(bytes.NewReader(data)))
		if err != nil {
			require.Error(t, piecesErr)
			require.True(t, json.Valid(failure(err)))
			require.Less(t, len(failure(err)), 1024)
			return
		}
		require.NoError(t, piecesErr)
		require.Equal(t, r, pieces)
		require.True(t, bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")))
		require.Contains(t, []operation{opLock, opUnlock, opPromote, opList}, r.op)
		if r.op == opLock {
			require.LessOrEqual(t, len(r.lock.argument), waitqueue.MaxFields)
			require.True(t, r.lock.wait >= 0 && r.lock.timeout > 0 && r.lock.timeout <= waitqueue.MaxTTL)
			n := note{uuid: r.lock.uuid, wait: r.lock.wait.Milliseconds(), timeout: r.lock.timeout.Milliseconds(), timestamp: time.Now().UnixMilli()}
			require.LessOrEqual(t, len(n.String()), waitqueue.MaxNameBytes)
			parsed, _ := parseNote(n.String())
			require.Equal(t, n, parsed)
		}
	})
}
