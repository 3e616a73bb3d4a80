package dashboard

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/holdfast/holdfast/internal/slice"
)

// text is a string that reaches the page without loss. A byte that is not UTF-8 travels as the lone
// surrogate U+DC00 + byte, which no valid text has. assets/text.js shows it, and turns it back.
type text string

func (t text) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(t)+2), '"')
	for rest := string(t); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\udc%02x`, rest[0])
		case r < ' ' || r == '"' || r == '\\':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(out, '"'), nil
}

func texts(all []string) []text { return slice.Map(all, func(s string) text { return text(s) }) }

// moment returns the milliseconds since 1970, or 0 for the zero time.
func moment(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
