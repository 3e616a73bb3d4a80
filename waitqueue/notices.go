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
			e.notify(verb, subject, line)
		}
	}
}

func (e *Engine) notify(verb, id string, line shard.Words) {
	key, _ := uuid.Parse(id) // no ticket has the zero id
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.tickets[key]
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
