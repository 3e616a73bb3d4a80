// Package hint tells workers that there are new jobs. A hint may be lost, late or
// wrong: it only makes a worker look sooner than its poll would.
package hint

import (
	"encoding/json"

	"github.com/holdfast/holdfast/internal/store"
)

// Note names a queue that has due jobs. The zero Note says to look at all queues, pauses and cancels.
type Note = store.Queue

// longest keeps a message inside what NOTIFY takes.
const longest = 7900

// message is notes as they travel. One that cannot be read counts as the zero Note.
type message struct {
	From  string `json:"from"`
	Notes []note `json:"notes"`
}

type note struct {
	Name     string `json:"name,omitempty"`
	Keyed    bool   `json:"keyed,omitempty"`
	Priority int    `json:"priority,omitempty"`
}

func encode(from string, notes map[Note]struct{}) string {
	m := message{From: from}
	for n := range notes {
		m.Notes = append(m.Notes, note(n))
	}
	text, _ := json.Marshal(m) // of plain values, it cannot fail
	if len(text) > longest {
		return ""
	}
	return string(text)
}

// decode passes on the notes in a message, unless it is self's own.
func decode(self, text string, heard func(Note)) {
	var m message
	if json.Unmarshal([]byte(text), &m) != nil || m.From == "" || len(m.Notes) == 0 {
		m = message{Notes: []note{{}}}
	}
	if m.From == self {
		return
	}
	for _, n := range m.Notes {
		heard(Note(n))
	}
}
