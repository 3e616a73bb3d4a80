package enqueue

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/waitqueue"
)

const (
	maxRequestBytes = 64 << 10
	defaultTimeout  = 15 * time.Minute
)

type operation string

const (
	opLock    operation = "1"
	opUnlock  operation = "2"
	opPromote operation = "3"
	opList    operation = "4"
)

// request is a client's request, checked and with its defaults filled in.
type request struct {
	op     operation
	lock   lockRequest       // of a lock
	uuid   string            // of an unlock or a promotion
	filter objectlock.Filter // of a listing
}

type lockRequest struct {
	uuid, name, owner string
	argument          []string
	mode              objectlock.Mode
	wait, timeout     time.Duration
}

// message is a request as it was sent.
type message struct {
	OP, LockUUID, LockName, LockOwner value
	EleLock                           *lockMessage
}

type lockMessage struct{ UUID, Name, Argument, Mode, Owner, WaitTime, Timeout value }

// readRequest reads one JSON object, which must come first: that is what keeps a web
// page from sending one in the body of an HTTP request. After an error, the request has
// its op if that is known.
func readRequest(from io.Reader) (request, error) {
	limited := &io.LimitedReader{R: from, N: maxRequestBytes}
	decoder := json.NewDecoder(limited)
	var m message
	err := decoder.Decode(&m)
	if err == nil {
		return m.request()
	}

	var r request
	const listing = `{"OP":"4"` // how the Node client begins one
	if start, _ := io.ReadAll(io.LimitReader(decoder.Buffered(), int64(len(listing)))); bytes.Equal(start, []byte(listing)) {
		r.op = opList
	}
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mistyped && mismatch.Field != "":
		return r, errors.New("eleLock must be an object")
	case mistyped:
		return r, errors.New("the request must be a JSON object")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return r, errors.New("the request did not arrive in time")
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return r, fmt.Errorf("the request is not JSON: %w", err)
	case limited.N == 0:
		return r, fmt.Errorf("the request is over the limit of %d bytes", maxRequestBytes)
	}
	return r, errors.New("the request is incomplete")
}

func (m *message) request() (r request, err error) {
	op, err := m.OP.required("OP", waitqueue.MaxNameBytes)
	if err != nil {
		return r, err
	}
	switch r.op = operation(strings.TrimSpace(op)); r.op {
	case opLock:
		r.lock, err = m.EleLock.request()
	case opUnlock, opPromote:
		r.uuid, err = m.LockUUID.required("lockUUID", maxUUIDBytes)
	case opList:
		var nameErr, ownerErr error
		r.filter.Name, nameErr = m.LockName.text("lockName", waitqueue.MaxNameBytes)
		r.filter.Owner, ownerErr = m.LockOwner.text("lockOwner", waitqueue.MaxNameBytes)
		err = cmp.Or(nameErr, ownerErr)
	default:
		err = fmt.Errorf("OP %.16q is unknown; 1 locks, 2 unlocks, 3 promotes and 4 lists", op)
	}
	return r, err
}

func (m *lockMessage) request() (r lockRequest, err error) {
	if m == nil {
		return r, errors.New("eleLock is missing")
	}
	var errs [7]error
	r.uuid, errs[0] = m.UUID.required("uuid", maxUUIDBytes)
	r.name, errs[1] = m.Name.required("name", maxNameBytes)
	r.argument, errs[2] = m.Argument.fields()
	r.mode, errs[3] = m.Mode.mode()
	r.owner, errs[4] = m.Owner.text("owner", waitqueue.MaxNameBytes)
	r.wait, errs[5] = m.WaitTime.duration("waitTime")
	r.timeout, errs[6] = m.Timeout.duration("timeout")
	r.timeout = cmp.Or(r.timeout, defaultTimeout)
	if strings.HasPrefix(r.name, bindingPrefix) {
		return r, fmt.Errorf("a name that begins with %q is reserved", bindingPrefix)
	}
	return r, cmp.Or(errs[:]...)
}
