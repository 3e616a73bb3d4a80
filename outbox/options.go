package outbox

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// Option adjusts a Box.
type Option interface{ configure(*config) }

type config struct {
	concurrency   int
	poll, ttl     time.Duration
	maxPayload    int
	hints         []store.Hints
	aroundEnqueue []EnqueueMiddleware
	aroundHandler []HandlerMiddleware
	log           *slog.Logger
}

type option func(*config)

func (o option) configure(c *config) { o(c) }

// WithPollInterval sets how often a worker looks for jobs that no hint has told it of. The default is 1 s.
func WithPollInterval(d time.Duration) Option { return option(func(c *config) { c.poll = d }) }

// WithWorkerTTL sets how long after its last heartbeat a worker is taken for dead.
// It sends six in that time, and ends its handlers' contexts after five sixths of
// it without an answer. The default is 30 s, and the least 1 s.
func WithWorkerTTL(d time.Duration) Option { return option(func(c *config) { c.ttl = d }) }

// WithMaxPayload sets how many bytes of JSON a payload may have. The default is 1 MiB.
func WithMaxPayload(bytes int) Option { return option(func(c *config) { c.maxPayload = bytes }) }

// WithHints adds a way to wake workers in other processes. Give it to producers and to workers.
func WithHints(hints Hints) Option {
	return option(func(c *config) {
		if hints != nil {
			c.hints = append(c.hints, hints)
		}
	})
}

// WithLogger sets where the outbox reports failed jobs and its own troubles. The default is slog.Default.
func WithLogger(log *slog.Logger) Option { return option(func(c *config) { c.log = log }) }

func newConfig(options []Option) (config, error) {
	c := config{concurrency: 50, poll: time.Second, ttl: 30 * time.Second, maxPayload: 1 << 20}
	for _, o := range options {
		if o != nil {
			o.configure(&c)
		}
	}
	c.log = cmp.Or(c.log, slog.Default())
	return c, cmp.Or(
		checkRange("the concurrency", c.concurrency, 1, mostHandlers),
		checkRange("the poll interval", c.poll, time.Millisecond, 24*time.Hour),
		checkRange("the worker TTL", c.ttl, time.Second, 24*time.Hour),
		checkRange("the payload limit", c.maxPayload, 1, 256<<20))
}

// HandlerOption adjusts how this process runs the jobs of one name.
type HandlerOption interface{ handle(*handling) }

type handling struct {
	concurrency, laneSize *int
	lane                  string
	timeout               time.Duration
}

type handlerOption func(*handling)

func (o handlerOption) handle(h *handling) { o(h) }

// Concurrency is both an Option and a HandlerOption.
type Concurrency int

// WithConcurrency limits how many handlers run at once in this process. Given to New
// it counts all names, and the default is 50. Given to Handle it counts that name.
func WithConcurrency(n int) Concurrency { return Concurrency(n) }

func (n Concurrency) configure(c *config) { c.concurrency = int(n) }

func (n Concurrency) handle(h *handling) { h.concurrency = new(int(n)) }

// WithLane puts the name in a lane, whose names together run at most size handlers
// at once in this process. All of them must give the same size.
func WithLane(lane string, size int) HandlerOption {
	return handlerOption(func(h *handling) { h.lane, h.laneSize = lane, &size })
}

// WithTimeout takes the place of the Spec's Timeout in this process.
func WithTimeout(d time.Duration) HandlerOption {
	return handlerOption(func(h *handling) { h.timeout = d })
}

func (h handling) check() error {
	err := checkRange("the timeout", h.timeout, 0, century)
	if h.concurrency != nil {
		err = cmp.Or(err, checkRange("the concurrency", *h.concurrency, 1, mostHandlers))
	}
	if h.laneSize != nil {
		err = cmp.Or(err, checkText("the lane's name", h.lane), checkRange("the lane's size", *h.laneSize, 1, mostHandlers))
	}
	return err
}

// EnqueueOption adjusts the jobs of one call.
type EnqueueOption func(*enqueueing)

type enqueueing struct {
	jobID    *string
	delay    time.Duration
	runAt    time.Time
	priority Priority
	metadata Metadata
}

// WithJobID gives the job an id, in place of the Spec's JobID. While a job of the
// same name has that id, live or in the history, no other is added.
func WithJobID(id string) EnqueueOption { return func(e *enqueueing) { e.jobID = &id } }

// WithDelay makes the job due d after it is enqueued, by the database's clock.
func WithDelay(d time.Duration) EnqueueOption {
	return func(e *enqueueing) { e.delay, e.runAt = clamp(d), time.Time{} }
}

// WithRunAt makes the job due when the database's clock reaches t. The zero time means now.
func WithRunAt(t time.Time) EnqueueOption { return func(e *enqueueing) { e.delay, e.runAt = 0, t } }

func (e enqueueing) check(jobs int) error {
	switch year := e.runAt.Year(); {
	case year < 0 || year > 9999:
		return fmt.Errorf("the run-at time is in the year %d, outside 0 to 9999", year)
	case e.priority.check() != nil:
		return e.priority.check()
	case e.jobID == nil:
		return nil
	case jobs > 1:
		return fmt.Errorf("WithJobID would make %d jobs one; give the Spec a JobID function", jobs)
	}
	return checkText("the job id", *e.jobID)
}
