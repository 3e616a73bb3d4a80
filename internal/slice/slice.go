// Package slice has the one function that package slices lacks.
package slice

// Map returns what fn makes of each value. It never returns nil, so JSON has an empty array and not null.
func Map[From, To any](values []From, fn func(From) To) []To {
	mapped := make([]To, len(values))
	for i, value := range values {
		mapped[i] = fn(value)
	}
	return mapped
}
