package enqueue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/waitqueue"
)

// value is the JSON of one field, which is empty if the field is null or absent.
// Clients are loosely typed, so it is read as whatever its place calls for.
type value []byte

// UnmarshalJSON keeps the JSON as it is.
func (v *value) UnmarshalJSON(data []byte) error {
	if *v = nil; string(data) != "null" {
		*v = bytes.Clone(data)
	}
	return nil
}

// text reads a string or a number of up to limit bytes.
func (v value) text(what string, limit int) (text string, err error) {
	switch {
	case len(v) == 0:
	case v[0] == '"':
		text, err = unquote(v)
	case v[0] == '-' || ('0' <= v[0] && v[0] <= '9'):
		if text, err = spell(string(v)); err != nil {
			err = fmt.Errorf("%s is a number out of range", what)
		}
	default:
		err = fmt.Errorf("%s must be a string or a number", what)
	}
	if len(text) > limit {
		return "", fmt.Errorf("%s has %d bytes, over the limit of %d", what, len(text), limit)
	}
	return text, err
}

func unquote(quoted []byte) (string, error) {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return string(quoted[1 : len(quoted)-1]), nil
	}
	var text string
	err := json.Unmarshal(quoted, &text)
	return text, err
}

// spell returns a JSON number as JavaScript prints it, so that 1, 1.0 and "1" are one key.
// An integer keeps all its digits, as rounding would merge 64-bit ids.
func spell(number string) (string, error) {
	if !strings.ContainsAny(number, ".eE") && number != "-0" {
		return number, nil
	}
	f, err := strconv.ParseFloat(number, 64)
	if f == 0 || err != nil {
		return "0", err
	}
	spelled, err := json.Marshal(f) // which follows ECMAScript
	return string(spelled), err
}

// required is text that must not be empty.
func (v value) required(what string, limit int) (string, error) {
	text, err := v.text(what, limit)
	if err == nil && text == "" {
		err = fmt.Errorf("%s is missing or empty", what)
	}
	return text, err
}

// fields reads an argument. A lone string or number is one of one field.
func (v value) fields() ([]string, error) {
	if len(v) == 0 {
		return nil, errors.New("argument is missing")
	}
	if v[0] != '[' {
		field, err := v.text("argument", waitqueue.MaxNameBytes)
		return []string{field}, err
	}
	// An array drops what it has no room for, where a slice would grow to many times the request.
	var values [waitqueue.MaxFields + 1]json.RawMessage
	if err := json.Unmarshal(v, &values); err != nil {
		return nil, err
	}
	if values[waitqueue.MaxFields] != nil {
		return nil, fmt.Errorf("argument has more than %d fields", waitqueue.MaxFields)
	}
	var fields []string
	for i := 0; values[i] != nil; i++ {
		field, err := value(values[i]).text("the field", waitqueue.MaxNameBytes)
		if err != nil {
			return nil, fmt.Errorf("argument[%d]: %w", i, err)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func (v value) mode() (objectlock.Mode, error) {
	text, err := v.required("mode", waitqueue.MaxNameBytes)
	if err != nil {
		return "", err
	}
	switch mode := objectlock.Mode(strings.ToUpper(strings.TrimSpace(text))); mode {
	case objectlock.Shared, objectlock.Exclusive, objectlock.ExclusiveOnce, objectlock.Optimistic:
		return mode, nil
	}
	return "", fmt.Errorf("mode %.16q is unknown; the modes are S, E, X and O", text)
}

// duration reads milliseconds, and rounds them up.
func (v value) duration(what string) (time.Duration, error) {
	text, err := v.text(what, waitqueue.MaxNameBytes)
	if text = strings.TrimSpace(text); err != nil || text == "" {
		return 0, err
	}
	millis, err := strconv.ParseFloat(text, 64)
	if most := waitqueue.MaxTTL.Milliseconds(); err != nil || math.IsNaN(millis) || millis < 0 || millis > float64(most) {
		return 0, fmt.Errorf("%s is %.32q, but must be a number of milliseconds from 0 to %d", what, text, most)
	}
	return time.Duration(math.Ceil(millis)) * time.Millisecond, nil
}
