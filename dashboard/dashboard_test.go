package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/outbox"
)

func TestItLinksNoDriver(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.NotRegexp(t, "pgx|mysql|sqlite|miniredis", string(linked))
}

func TestEveryAnswerForbidsFramingAndForeignCode(t *testing.T) {
	h := dashboard.New()
	for target, contentType := range map[string]string{
		"/": "text/html", "/?asset=app.js": "text/javascript", "/?asset=theme.css": "text/css", "/?asset=icon.svg": "image/svg+xml",
		"/?read=%3Cb%3E": "application/json",
	} {
		header := ask(h, http.MethodGet, target).Header()
		assert.Contains(t, header.Get("Content-Type"), contentType)
		assert.Regexp(t, "^default-src 'none';.* frame-ancestors 'none'", header.Get("Content-Security-Policy"))
		assert.NotContains(t, header.Get("Content-Security-Policy"), "unsafe")
		assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
	}
	tag := ask(h, http.MethodGet, "/?asset=app.js").Header().Get("ETag")
	assert.Equal(t, http.StatusNotModified, ask(h, http.MethodGet, "/?asset=app.js", "If-None-Match", tag).Code)
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	h := dashboard.New(dashboard.WithLocks(newFactory(t)), dashboard.WithJobs(newBox(t)), dashboard.WithActions())
	for request, want := range map[string]string{
		"GET /?asset=../page.go":                 "404 .*no asset",
		"GET /?asset=":                           "404 .*no asset",
		"GET /?read=secrets":                     "404 .*secrets",
		"GET /?read=lock&name=%zz":               "400 .*malformed",
		"GET /?read=lock":                        "400 .*name is missing",
		"GET /?read=job&id=99999999999999999999": "400 .*not a job's number",
		"GET /?read=throughput&span=1y":          "400 .*must be 5m, 1h or 1d",
		"PUT /":                                  "405 .*must be GET",
		"POST /?do=drop":                         "404 .*no action",
		"POST /?do=pause":                        "400 .*name is missing",
		"POST /?do=retry&id=x":                   "400 .*not a job's number",
	} {
		method, target, _ := strings.Cut(request, " ")
		w := ask(h, method, target)
		assert.Regexp(t, want, fmt.Sprint(w.Code, " ", w.Body), request)
	}
}

func TestASourceMayBeLeftOut(t *testing.T) {
	t.Parallel()
	h := dashboard.New(dashboard.WithLocks(nil), dashboard.WithJobs(newBox(t)), dashboard.WithActions())
	assert.NotContains(t, ask(h, http.MethodGet, "/").Body.String(), "#locks")
	assert.Equal(t, http.StatusNotFound, ask(h, http.MethodGet, "/?read=locks").Code)
	assert.Equal(t, http.StatusNotFound, ask(h, http.MethodPost, "/?do=reset&name=a").Code)
	assert.Empty(t, read[[]struct{}](t, h, "workers"))
}

func TestOnlyASameOriginPostWithActionsOnChangesAnything(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	_, err := f.Mutex("a").Lock(t.Context())
	require.NoError(t, err)
	holding := func() int {
		_, status, err := f.Status(t.Context(), "a")
		require.NoError(t, err)
		return status.Holding
	}
	const reset = "/?do=reset&name=a"
	h := dashboard.New(dashboard.WithLocks(f), dashboard.WithActions())

	assert.Equal(t, http.StatusForbidden, ask(dashboard.New(dashboard.WithLocks(f)), http.MethodPost, reset).Code)
	assert.Equal(t, http.StatusMethodNotAllowed, ask(h, http.MethodGet, reset).Code)
	assert.Equal(t, http.StatusForbidden, ask(h, http.MethodPost, reset, "Sec-Fetch-Site", "cross-site").Code)
	assert.Equal(t, http.StatusForbidden, ask(h, http.MethodPost, reset, "Sec-Fetch-Site", "same-site").Code)
	assert.Equal(t, http.StatusForbidden, ask(h, http.MethodPost, reset, "Origin", "https://other.example").Code)
	assert.Equal(t, 1, holding())

	assert.Equal(t, http.StatusOK, ask(h, http.MethodPost, reset, "Sec-Fetch-Site", "same-origin").Code)
	assert.Zero(t, holding())
}

type page struct {
	Rows []struct{ Name, ID, State, LastError string }
	Next string
}

func TestLocksArePagedAndSearched(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	for i := range 120 {
		_, err := f.Mutex(fmt.Sprint("cart:", i)).Lock(t.Context())
		require.NoError(t, err)
	}
	h := dashboard.New(dashboard.WithLocks(f))
	seen := map[string]bool{}
	for p, first := (page{}), true; first || p.Next != ""; first = false {
		p = read[page](t, h, "locks&after="+p.Next)
		assert.LessOrEqual(t, len(p.Rows), 50)
		for _, row := range p.Rows {
			seen[row.Name] = true
		}
	}
	assert.Len(t, seen, 120)
	assert.Len(t, read[page](t, h, "locks&search=CART:11").Rows, 11)
	assert.Empty(t, read[page](t, h, "locks&contended=1").Rows)
}

func TestAnObjectLockKeepsItsBytesNoteAndToken(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	lease, err := f.Objects("p\xff").Lock(t.Context(), objectlock.Exclusive, []string{"a\x00\"\xc3", objectlock.Any},
		holdfast.WithOwner("zoë\ufffd"), objectlock.WithNote("editing"))
	require.NoError(t, err)

	type holder struct {
		Owner, Note, Token string
		Argument           json.RawMessage
	}
	got := read[struct{ Holders []holder }](t, dashboard.New(dashboard.WithLocks(f)), "lock&name=p%FF")
	assert.Equal(t, []holder{{"zoë\ufffd", "editing", fmt.Sprint(lease.Token()), json.RawMessage(`["a\u0000\u0022\udcc3",null]`)}}, got.Holders)
}

func TestJobsAreListedAndActedOn(t *testing.T) {
	t.Parallel()
	box := newBox(t)
	mail := outbox.Define(box, outbox.Spec[int]{Name: "mail", MaxAttempts: 1})
	mail.Handle(func(context.Context, *outbox.Job[int]) error { return errors.New("no route\nstack") })
	for i := range 3 {
		_, err := mail.Enqueue(t.Context(), outbox.NoTx, i, outbox.WithJobID(fmt.Sprint("m", i)))
		require.NoError(t, err)
	}
	_, err := box.Drain(t.Context())
	require.NoError(t, err)
	h := dashboard.New(dashboard.WithJobs(box), dashboard.WithActions())

	assert.Equal(t, []struct{ Failed int }{{3}}, read[[]struct{ Failed int }](t, h, "counts"))
	failed := 0
	for _, step := range read[struct{ Series []struct{ Steps [][3]int } }](t, h, "throughput&span=1h").Series[0].Steps {
		failed += step[1]
	}
	assert.Equal(t, 3, failed)
	found := read[page](t, h, "jobs&job=%20m1%20").Rows
	require.Len(t, found, 1)
	assert.Equal(t, "no route", found[0].LastError)

	id := found[0].ID
	for _, step := range []struct {
		action  string
		changed int
		state   string
	}{{"retry", 1, "due"}, {"retry", 0, "due"}, {"cancel", 1, "cancelled"}, {"retry-failed", 2, "cancelled"}} {
		w := ask(h, http.MethodPost, "/?name=mail&do="+step.action+"&id="+id)
		assert.JSONEq(t, fmt.Sprintf(`{"changed": %d}`, step.changed), w.Body.String())
		assert.Equal(t, step.state, read[struct{ State string }](t, h, "job&id="+id).State, "the next read shows it")
	}
	ask(h, http.MethodPost, "/?do=pause&name=mail")
	assert.Len(t, read[[]struct{}](t, h, "paused"), 1)
	ask(h, http.MethodPost, "/?do=resume&name=mail")
	assert.Empty(t, read[[]struct{}](t, h, "paused"))
}

func TestANilOptionIsIgnoredAsEverywhereElse(t *testing.T) {
	var actionsIfAdmin dashboard.Option
	h := dashboard.New(dashboard.WithJobs(newBox(t)), actionsIfAdmin)
	assert.Equal(t, http.StatusOK, ask(h, http.MethodGet, "/").Code)
	assert.Equal(t, http.StatusForbidden, ask(h, http.MethodPost, "/?do=pause&name=n").Code)
}
