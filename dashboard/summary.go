package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/outbox"
)

type counts struct {
	Name      text  `json:"name"`
	Due       int   `json:"due"`
	Delayed   int   `json:"delayed"`
	Parked    int   `json:"parked"`
	Running   int   `json:"running"`
	Completed int   `json:"completed"`
	Failed    int   `json:"failed"`
	Cancelled int   `json:"cancelled"`
	Oldest    int64 `json:"oldest"`
}

func (j jobs) counts(ctx context.Context) ([]counts, error) {
	all, err := j.box.Stats(ctx)
	return inOrder(all, func(name string, s outbox.Stats) counts {
		return counts{text(name), s.Due, s.Delayed, s.Parked, s.Running, s.Completed, s.Failed, s.Cancelled, s.OldestDue.Milliseconds()}
	}), err
}

const chartSteps = 60

// spans are the times that a chart can cover. They are few, so that viewers share them.
var spans = map[string]time.Duration{"5m": 5 * time.Minute, "1h": time.Hour, "1d": 24 * time.Hour}

type chart struct {
	Start  int64    `json:"start"`
	Step   int64    `json:"step"`
	Series []series `json:"series"`
}

type series struct {
	Name  text     `json:"name"`
	Steps [][3]int `json:"steps"` // completed, failed and cancelled
}

func (j jobs) throughput(r *http.Request, query url.Values) (reading, error) {
	span, ok := spans[query.Get("span")]
	if !ok {
		return reading{}, fmt.Errorf("the span is %.32q, but must be 5m, 1h or 1d", query.Get("span"))
	}
	return share(r.Context(), j.cache, fmt.Sprint("throughput ", span), scan, func(ctx context.Context) (chart, error) {
		all, err := j.box.Throughput(ctx, span/chartSteps, chartSteps)
		c := chart{Start: moment(time.Now().Add(-span)), Step: (span / chartSteps).Milliseconds()}
		c.Series = inOrder(all, func(name string, steps []outbox.Step) series {
			c.Start = moment(steps[0].Start)
			return series{text(name), slice.Map(steps, func(s outbox.Step) [3]int { return [3]int{s.Completed, s.Failed, s.Cancelled} })}
		})
		return c, err
	}), nil
}

type pause struct {
	Name  text  `json:"name"`
	Since int64 `json:"since"`
}

func (j jobs) paused(ctx context.Context) ([]pause, error) {
	all, err := j.box.Paused(ctx)
	return inOrder(all, func(name string, since time.Time) pause { return pause{text(name), moment(since)} }), err
}

type schedule struct {
	Job        text  `json:"job"`
	Name       text  `json:"name"`
	Expression text  `json:"expression"`
	Zone       text  `json:"zone"`
	Next       int64 `json:"next"`
	Last       int64 `json:"last"`
	LastJob    int64 `json:"lastJob,string"`
	Active     bool  `json:"active"`
}

func (j jobs) schedules(ctx context.Context) ([]schedule, error) {
	all, err := j.box.Schedules(ctx)
	return slice.Map(all, func(s outbox.ScheduleInfo) schedule {
		return schedule{text(s.JobName), text(s.Name), text(s.Expression), text(s.TimeZone), moment(s.NextAt), moment(s.LastAt), s.LastJob, s.Active}
	}), err
}

type worker struct {
	ID      int64  `json:"id,string"`
	Label   text   `json:"label"`
	Names   []text `json:"names"`
	Jobs    int    `json:"jobs"`
	Started int64  `json:"started"`
	Expires int64  `json:"expires"`
	Alive   bool   `json:"alive"`
}

func (j jobs) workers(ctx context.Context) ([]worker, error) {
	all, err := j.box.Workers(ctx)
	return slice.Map(all, func(w outbox.WorkerInfo) worker {
		return worker{w.ID, text(w.Label), texts(w.Names), w.Jobs, moment(w.StartedAt), moment(w.ExpiresAt), w.Alive}
	}), err
}
