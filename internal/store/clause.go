package store

import "slices"

// Clause is a piece of SQL with its arguments.
type Clause struct {
	SQL  string
	Args []any
}

// Then returns the clause followed by more.
func (c Clause) Then(sql string, args ...any) Clause {
	return Clause{c.SQL + sql, slices.Concat(c.Args, args)}
}

// And returns the clause followed by another.
func (c Clause) And(next Clause) Clause { return c.Then(next.SQL, next.Args...) }

// byID returns an expression that gives each job its own value, of the given SQL type.
func byID[T int64 | string](c *Conn, ids []int64, values []T, sqlType string) Clause {
	switch {
	case !slices.ContainsFunc(values, func(v T) bool { return v != values[0] }):
		return Clause{"?", []any{values[0]}}
	case c.Store.HasArrays:
		return Clause{"(?::" + sqlType + "[])[array_position(?::bigint[], id)]", []any{values, ids}}
	}
	whens := make(cases, len(ids))
	for i, id := range ids {
		whens[i] = [2]any{id, values[i]}
	}
	return Clause{"CASE id ? END", []any{whens}}
}
