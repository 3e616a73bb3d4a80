package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

// hostile has what could clear a screen, forge a row or turn text round.
const hostile = "x\x1b[2J\u009b\x7f\r\n\t\u202eü"

var harmful = regexp.MustCompile("[\x1b\u009b\x7f\r\u202e]")

// harmless checks that nothing of hostile reaches the terminal, in either format.
func harmless(t *testing.T, lines ...[]string) {
	t.Helper()
	for _, args := range lines {
		for _, r := range []result{invoke(t, args...), invoke(t, append(args, "--json")...)} {
			assert.NotEmpty(t, r.stdout, args)
			assert.NotRegexp(t, harmful, r.stdout+r.stderr, args)
		}
	}
}

func TestJobs(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		ctx := t.Context()
		jobs := func(args ...string) []string { return append([]string{"jobs", "--database", d.URL}, args...) }
		refused(t, 1, map[string][]string{"run holdfast migrate": jobs("stats")})
		succeed(t, "migrate", "--database", d.URL)

		db, err := database.Open(ctx, d.URL)
		require.NoError(t, err)
		defer db.Close()
		box := outbox.New(db.Store(defaultTablePrefix), outbox.WithLogger(slog.New(slog.DiscardHandler)))
		defer box.Close(ctx)
		mail := outbox.Define(box, outbox.Spec[string]{Name: "mail", MaxAttempts: 1})
		mail.Handle(func(_ context.Context, job *outbox.Job[string]) error { return errors.New("bounced: " + job.Payload) })
		failed, err := mail.EnqueueMany(ctx, outbox.NoTx, []string{hostile, "ann", "bob"})
		require.NoError(t, err)
		_, err = box.Drain(ctx)
		require.NoError(t, err)
		later, err := mail.Enqueue(ctx, outbox.NoTx, "cy", outbox.WithDelay(time.Hour), outbox.WithJobID(hostile))
		require.NoError(t, err)
		first, second, delayed := fmt.Sprint(failed[0].ID), fmt.Sprint(failed[1].ID), fmt.Sprint(later.ID)

		assert.Regexp(t, `mail +0 +1 +0 +0 +0 +3 +0 +- +no`, succeed(t, jobs("stats")...))
		assert.Regexp(t, second+` +mail +- +failed +1 .* bounced: ann`, succeed(t, jobs("list", "--state", "Failed")...))
		assert.Regexp(t, `(?s)State +failed.*Payload\n  "ann".*Attempt 1 failed.*\n  bounced: ann`, succeed(t, jobs("show", "#"+second)...))
		assert.Equal(t, "bounced: "+hostile, decode[jobRow](t, jobs("show", first)...).Errors[0].Error)
		assert.Equal(t, later.ID, decode[[]jobRow](t, jobs("list", "--job-id", hostile)...)[0].ID)
		harmless(t, jobs("list"), jobs("show", first), jobs("show", delayed), jobs("pause", hostile), jobs("stats"), jobs("resume", hostile))

		_, after, _ := strings.Cut(invoke(t, jobs("list", "--limit", "3")...).stderr, "--after ")
		assert.Len(t, decode[[]jobRow](t, jobs("list", "--after", strings.TrimSpace(after))...), 1)
		assert.Len(t, decode[[]jobRow](t, jobs("list", "--limit", "0")...), 4)

		assert.Equal(t, "Cancelled 1 job.\n", succeed(t, jobs("cancel", delayed+","+delayed)...))
		assert.Equal(t, "Retried 1 job.\n", succeed(t, jobs("retry", first)...))
		assert.Equal(t, map[string]int{"retried": 2}, decode[map[string]int](t, jobs("retry", "--name", "mail")...))
		succeed(t, jobs("pause", "mail")...)
		stats := decode[[]statsRow](t, jobs("stats")...)[0]
		assert.Equal(t, statsRow{Name: "mail", Due: 3, Cancelled: 1, Paused: true, OldestDue: stats.OldestDue}, stats)
		refused(t, 1, map[string][]string{
			"no job 999": jobs("show", "999"), "--job-id": jobs("show", "order-1"), "not failed or cancelled": jobs("retry", first),
			"either": jobs("retry"), "not waiting or running": jobs("cancel", delayed), "broken": jobs("list", "--state", "broken"),
		})

		require.NoError(t, errors.Join(mail.Schedule("nightly", "30 2 * * *", "all"), box.Start(ctx)))
		require.Eventually(t, func() bool { return len(decode[[]scheduleRow](t, jobs("schedules")...)) == 1 }, 30*time.Second, 50*time.Millisecond)
		assert.Regexp(t, `mail +nightly +30 2 \* \* \* +UTC`, succeed(t, jobs("schedules")...))
		assert.Regexp(t, `yes +mail`, succeed(t, jobs("workers")...))
		assert.Equal(t, "mail is resumed.\n", succeed(t, jobs("resume", "mail")...))
	})
}

func TestPrintedSQLMakesTheTables(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		sql := succeed(t, "migrate", "--print", "--dialect", string(d.Kind))
		assert.Equal(t, sql, succeed(t, "migrate", "--print", "--database", d.URL))
		assert.Contains(t, sql, "holdfast_fences")
		db, err := database.Open(t.Context(), d.URL)
		require.NoError(t, err)
		defer db.Close()
		for statement := range strings.SplitSeq(succeed(t, "migrate", "--print", "--database", d.URL, "--table-prefix", "shop_"), ";\n") {
			if statement != "" {
				_, err := db.SQL.ExecContext(t.Context(), statement)
				require.NoError(t, err)
			}
		}
		succeed(t, "jobs", "stats", "--database", d.URL, "--table-prefix", "shop_")
	})
}
