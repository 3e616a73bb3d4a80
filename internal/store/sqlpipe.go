package store

import "context"

// sqlPipe is a Pipe on database/sql, which runs each statement at once.
type sqlPipe struct {
	ctx    context.Context
	to     Executor
	spread func(Statement) Statement
	err    error
}

// NewSQLPipe returns a Pipe on a connection or transaction of database/sql.
func NewSQLPipe(ctx context.Context, to Executor, spread func(Statement) Statement) Pipe {
	return &sqlPipe{ctx: ctx, to: to, spread: spread}
}

func (p *sqlPipe) Flush() error { return p.err }

func (p *sqlPipe) Send(s Statement) {
	switch {
	case p.err != nil:
	case s.Each != nil:
		p.err = p.query(p.spread(s))
	default:
		p.err = p.exec(p.spread(s))
	}
}

func (p *sqlPipe) exec(s Statement) error {
	result, err := p.to.ExecContext(p.ctx, s.SQL, s.Args...)
	if err != nil || s.Done == nil {
		return err
	}
	var summary Summary
	summary.LastID, _ = result.LastInsertId() // PostgreSQL has none, and needs none
	summary.Affected, err = result.RowsAffected()
	s.Done(summary)
	return err
}

func (p *sqlPipe) query(s Statement) error {
	rows, err := p.to.QueryContext(p.ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := s.Each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
