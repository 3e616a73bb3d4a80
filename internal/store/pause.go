package store

import "context"

// Pause has claims pass a name over.
func (s *Store) Pause(ctx context.Context, name string) error {
	return s.write(ctx, func(c *Conn) error {
		c.Exec("INSERT {ignore} INTO holdfast_pauses (name, paused_at) VALUES (?, {now}) {do nothing}", name)
		return nil
	})
}

// Resume undoes Pause.
func (s *Store) Resume(ctx context.Context, name string) error {
	return s.write(ctx, func(c *Conn) error {
		c.Exec("DELETE FROM holdfast_pauses WHERE name = ?", name)
		return nil
	})
}

// Paused returns since when each paused name has been so.
func (s *Store) Paused(ctx context.Context) (map[string]int64, error) {
	since := map[string]int64{}
	return since, s.read(ctx, lone(intoMap(since), "SELECT name, paused_at FROM holdfast_pauses"))
}
