package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/terminal"
)

// row is a line of a table, and an object in JSON.
type row interface{ cells() []string }

// list prints rows as a table under the header, or as a JSON array. It says none if there are none.
func list[R row](a *app, rows []R, header, none string) error {
	switch {
	case a.json:
		return terminal.JSON(a.stdout, orEmpty(rows))
	case len(rows) == 0:
		a.note(none)
		return nil
	}
	return table(a, rows, header)
}

func table[R row](a *app, rows []R, header string) error {
	lines := [][]string{strings.Split(header, ",")}
	for _, r := range rows {
		lines = append(lines, r.cells())
	}
	return terminal.Table(a.stdout, lines...)
}

// done prints the outcome of an action, as a sentence or as JSON.
func done[T any](a *app, outcome T, sentence string) error {
	if a.json {
		return terminal.JSON(a.stdout, outcome)
	}
	_, err := fmt.Fprintln(a.stdout, sentence)
	return err
}

// note tells the user something that is no part of the output.
func (a *app) note(text string) { fmt.Fprintln(a.stderr, text) }

// orEmpty keeps null out of the JSON where scripts expect an array.
func orEmpty[T any](values []T) []T { return append([]T{}, values...) }

// seconds is a duration, which JSON has as a number.
type seconds float64

func inSeconds(d time.Duration) seconds { return seconds(d.Round(time.Millisecond).Seconds()) }

func (s seconds) String() string {
	switch d := time.Duration(float64(s) * float64(time.Second)); {
	case d == 0:
		return ""
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
