// Package hint tells workers that there are new jobs. A hint may be lost, late or
// wrong: it only makes a worker look sooner than its poll would.
package hint

import (
	"encoding/json"

	"github.com/holdfast/holdfast/internal/store"
)

// Note names a queue that has due jobs. The zero Note says to look at all queues.
type Note = store.Queue

// longest keeps a message inside what NOTIFY takes.
const longest = 7900

// message is notes as they travel. One that cannot be read counts as the zero Note.
type message struct {
	From  string   `json:"from"`
	Plain []string `json:"plain,omitempty"`
	Keyed []string `json:"keyed,omitempty"`
	All   bool     `json:"all,omitempty"`
}

func encode(from string, notes map[Note]struct{}) string {
	m := message{From: from}
	for note := range notes {
		switch {
		case note == Note{}:
			m.All = true
		case note.Keyed:
			m.Keyed = append(m.Keyed, note.Name)
		default:
			m.Plain = append(m.Plain, note.Name)
		}
	}
	text, _ := json.Marshal(m) // of strings, it cannot fail
	if len(text) > longest {
		return ""
	}
	return string(text)
}

// decode passes on the notes in a message, unless it is self's own.
func decode(self, text string, heard func(Note)) {
	var m message
	if json.Unmarshal([]byte(text), &m) != nil || m.From == "" {
		m = message{All: true}
	}
	if m.From == self {
		return
	}
	if m.All {
		heard(Note{})
	}
	for _, name := range m.Plain {
		heard(Note{Name: name})
	}
	for _, name := range m.Keyed {
		heard(Note{Name: name, Keyed: true})
	}
}
