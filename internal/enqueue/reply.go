package enqueue

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

var success = []byte(`{"RC":"0"}`)

func reply(code, field, text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return []byte(`{"RC":"` + code + `","` + field + `":` + string(quoted) + `}`)
}

func failure(err error) []byte { return reply("4", "MSG", err.Error()) }

func outcome(err error) []byte {
	if err != nil {
		return failure(err)
	}
	return success
}

func lockReply(err error) []byte {
	// A wait that ends in an outage knows only who was in the way before it.
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok && !errors.Is(err, holdfast.ErrUnavailable) {
		return reply("1", "OWNER", busy.Owner)
	}
	return outcome(err)
}

func promoteReply(err error) []byte {
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok {
		return reply("2", "MSG", busy.Owner)
	}
	return outcome(err)
}

// listed is one lock in the reply to a list request.
type listed struct {
	UUID      string          `json:"uuid"`
	Name      string          `json:"name"`
	Argument  string          `json:"argument"`
	Mode      objectlock.Mode `json:"mode"`
	Owner     string          `json:"owner"`
	WaitTime  int64           `json:"waitTime"`
	Timeout   int64           `json:"timeout"`
	Timestamp int64           `json:"timestamp"`
}

// listReply returns a JSON array after its length in four bytes.
func listReply(held []objectlock.Lock, now time.Time) ([]byte, error) {
	rows := make([]listed, len(held))
	for i, lock := range held {
		n, ok := parseNote(lock.Note)
		if !ok {
			n = note{uuid: lock.ID, timeout: lock.TimeLeft.Milliseconds(), timestamp: now.UnixMilli()}
		}
		rows[i] = listed{
			UUID: n.uuid, Name: lock.Name, Argument: strings.Join(lock.Argument, ","), Mode: lock.Mode, Owner: lock.Owner,
			WaitTime: n.wait, Timeout: n.timeout, Timestamp: n.timestamp,
		}
	}
	const header = 4
	buffer := bytes.NewBuffer(make([]byte, header))
	if err := json.NewEncoder(buffer).Encode(rows); err != nil {
		return nil, err
	}
	framed := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	length := int64(len(framed) - header)
	if length < 0 || length > math.MaxUint32 {
		return nil, errors.New("the list is too long for the protocol")
	}
	binary.LittleEndian.PutUint32(framed, uint32(length))
	return framed, nil
}
