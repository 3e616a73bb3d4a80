package outbox

// Priority orders due jobs: higher first, over all names. Any number from Low to High is valid.
// The order is strict, so higher priorities can starve lower ones. No running job is interrupted.
type Priority int

// The named priorities.
const (
	Low    Priority = -100
	Normal Priority = 0
	High   Priority = 100
)

// WithPriority gives the job a priority, in place of the Spec's.
func WithPriority(p Priority) EnqueueOption { return func(e *enqueueing) { e.priority = p } }

func (p Priority) check() error { return checkRange("the priority", p, Low, High) }
