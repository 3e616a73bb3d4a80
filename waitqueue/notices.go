package waitqueue

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// receive acts on a message from the script; scripts/lua/notices.lua lists the lines.
func (e *Engine) receive(message string) {
	for notice := range strings.SplitSeq(message, "\n") {
		line := shard.Words(notice)
		switch verb, subject := line.Next(), line.Next(); verb {
		case "event":
			ev := readEvent(subject, line)
			deliver := func(l *listener) { l.event(ev) }
			e.audience.tell(subject, deliver)
			e.audience.tell(everyLock, deliver)
		case "change":
			e.audience.tell(subject, (*listener).change)
		case "gap":
			e.audience.tell(subject, (*listener).gap)
		default:
			id, _ := uuid.Parse(subject) // no ticket has the zero id
			e.notify(verb, id, line)
		}
	}
}

func (e *Engine) notify(verb string, id uuid.UUID, line shard.Words) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.tickets[id]
	switch {
	case t == nil:
	case verb == "grant":
		t.grant(line.Int64())
	case verb == "end":
		t.end(cmp.Or(endings[line.Next()], errGone))
	case verb == "check":
		e.keeper.hasten(t, mono.Now())
	}
}

// resume makes up for the messages that a broken connection may have lost.
func (e *Engine) resume() {
	e.audience.tellGap()
	e.mu.Lock()
	defer e.mu.Unlock()
	now := mono.Now()
	for _, t := range e.tickets {
		e.keeper.hasten(t, now)
	}
}
