package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

func TestFindingOutWhyAJobFailedAndActingOnIt(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		box, db := boxAt(t, d.URL)
		_, err := db.SQL.ExecContext(t.Context(), "ALTER TABLE holdfast_jobs ALTER id RESTART WITH 9007199254740993")
		require.NoError(t, err)
		mail := outbox.Define(box, outbox.Spec[json.RawMessage]{Name: "<i>mail", MaxAttempts: 2})
		mail.Handle(func(_ context.Context, job *outbox.Job[json.RawMessage]) error {
			return outbox.RetryAfter(0, fmt.Errorf("<script>bounce %d\u202e", job.Attempt))
		})
		for _, id := range []string{"first", "second", "third"} {
			_, err := mail.Enqueue(t.Context(), outbox.NoTx, json.RawMessage(`{"n":9007199254740993,"to":["<a>, {b}: \"c\" \\u003c"]}`), outbox.WithJobID(id))
			require.NoError(t, err)
		}
		for failed := 0; failed < 3; {
			counts, err := box.Drain(t.Context())
			require.NoError(t, err)
			failed += counts.Failed
		}
		p := open(t, dashboard.New(dashboard.WithJobs(box), dashboard.WithActions()), "/")

		p.see(".legend", "3 failed")
		p.press("[data-panel=names] a.danger", "3")
		p.see("h1", "<i>mail")
		p.count("tbody tr", 3)
		p.search("first")
		p.count("tbody tr", 1)
		p.press("tbody a", "#9007199254740993")
		p.count("pre", 3)
		assert.Equal(t, []string{
			`{
  "n": 9007199254740993,
  "to": [
    "<a>, {b}: \"c\" \\u003c"
  ]
}`, `<script>bounce 2\u{202E}`, `<script>bounce 1\u{202E}`,
		}, p.texts("pre"))

		p.confirm("Retry", "due again")
		p.confirm("Cancel job", "no further attempt")
		job, err := box.Job(t.Context(), 9007199254740993)
		require.NoError(t, err)
		assert.Equal(t, outbox.StateCancelled, job.State)

		p.press("dd a", "mail")
		p.confirm("Retry all failed", "Retried 2 jobs")
		p.confirm("Pause", "Paused")
		p.see(".heading .tag", "paused")
		p.confirm("Resume", "Resumed")
		p.count(".heading .tag", 0)
		p.visit("job?id=1")
		p.see("main", "no such job")
	}, testdb.Postgres)
}

func TestEveryViewFitsAPhone(t *testing.T) {
	t.Parallel()
	const long = "a-name-that-goes-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on"
	f := newFactory(t)
	hold(t, f, long)
	queue(t, f, long, long, 0)
	box, _ := newBox(t)
	report := outbox.Define(box, outbox.Spec[string]{Name: long})
	report.Handle(func(context.Context, *outbox.Job[string]) error { return nil })
	require.NoError(t, report.Schedule("yearly", "@yearly", ""))
	_, err := report.EnqueueMany(t.Context(), outbox.NoTx, make([]string, 55), outbox.WithDelay(time.Hour))
	require.NoError(t, err)
	require.NoError(t, box.Start(t.Context()))

	p := open(t, dashboard.New(dashboard.WithLocks(f), dashboard.WithJobs(box), dashboard.WithActions()), "/")
	p.do(chromedp.EmulateViewport(375, 700))
	for _, view := range [][3]string{
		{"overview", "[data-panel=names] td", long}, {"locks", "[data-panel=locks] td", long}, {"lock?name=" + long, "[data-panel=queue] td", long},
		{"job?id=1", "dd", long}, {"schedules", "td", "yearly"}, {"workers", "td", "alive"}, {"jobs?state=delayed", "td", "#50"},
	} {
		p.visit(view[0])
		p.see(view[1], view[2])
		assert.Empty(t, evaluate[[]string](p, all("html, .body")+".filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName)"), view[0])
	}
	p.press(".pager a", "Next")
	p.count("tbody tr", 5)
}
