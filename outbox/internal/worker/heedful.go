package worker

import "context"

// Heedful is a context that ends with its source, and whose Err asks the source. A standard
// one waits to be told, which after a pause of the process is too late.
type Heedful struct {
	context.Context
	Source context.Context
}

// Err implements context.Context.
func (c Heedful) Err() error {
	if c.Source.Err() != nil {
		<-c.Done() // the news is on its way
	}
	return c.Context.Err()
}
