package outbox

import "context"

// Hints carries wake-ups between processes, as redishint does. It may lose, repeat
// and reorder them, since the poll finds every job in the end.
type Hints interface {
	// Send delivers a message, of under 8,000 bytes, to all who listen to the topic.
	Send(ctx context.Context, topic, message string) error
	// Listen calls heard with each message on the topic, until ctx ends or it fails. It calls
	// heard with "" once it is listening, and whenever it may have missed a message. After a
	// failure it is called again, unless the error matches errors.ErrUnsupported.
	Listen(ctx context.Context, topic string, heard func(message string)) error
}
