package waitqueue

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

// receive acts on a message from the script; scripts/lua/core/notices.lua lists the lines.
func (e *Engine) receive(message string) {
	var gap, overtaken bool
	for notice := range strings.SplitSeq(message, "\n") {
		line := shard.Words(notice)
		switch verb, subject := line.Next(), line.Next(); verb {
		case "event":
			if overtaken {
				continue
			}
			ev := readEvent(subject, line)
			deliver := func(l *listener) { l.event(ev) }
			e.audience.tell(subject, deliver)
			e.audience.tell(everyLock, deliver)
		case "change":
			argument := line.Next()
			e.audience.tell(subject, func(l *listener) {
				if argument == "" || l.object == nil || overlap(l.object.argument, readArgument(argument)) {
					l.change()
				}
			})
		case "after":
			if index, _ := strconv.Atoi(subject); index < len(e.lanes) {
				gap, overtaken = e.lanes[index].sortMail(line.Int64(), line.Int64())
			}
			if gap {
				e.audience.tellGap()
			}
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
	for t := e.tickets[id]; t != nil; t = t.twin {
		switch line := line; verb {
		case "grant":
			t.grant(line.Int64())
		case "end":
			t.end(cmp.Or[error](endings[line.Next()], errGone))
		case "check":
			t.unchecked = !t.leased
			e.keeper.hasten(t, mono.Now())
		}
	}
}
