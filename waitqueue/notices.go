package waitqueue

import (
	"cmp"
	"strings"

	"github.com/holdfast/holdfast/internal/mono"
)

// receive acts on a message from the script; scripts/lua/notices.lua lists the lines.
func (e *Engine) receive(message string) {
	for notice := range strings.SplitSeq(message, "\n") {
		line := words(notice)
		switch verb, subject := line.next(), line.next(); verb {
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

func (e *Engine) notify(verb, id string, line words) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.tickets[id]
	switch {
	case t == nil:
	case verb == "grant":
		t.grant(line.int64())
	case verb == "end":
		t.end(cmp.Or(endings[line.next()], errGone))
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
