// Package dashboard shows locks and jobs in a browser, and lets an operator act on them.
//
// The handler has no login of its own and shows payloads, so mount it behind yours:
//
//	h := dashboard.New(dashboard.WithLocks(f), dashboard.WithJobs(box))
//	mux.Handle("/admin/holdfast", requireLogin(h))
//
// All that the page asks for goes to the page's own path, with a query. So any path will do,
// with or without a trailing slash or http.StripPrefix.
package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/outbox"
)

// Option adjusts a dashboard.
type Option func(*handler)

// WithLocks shows the locks that f can see. A nil f shows none.
func WithLocks(f *holdfast.Factory) Option { return func(h *handler) { h.factory = f } }

// WithJobs shows the jobs of box, which needs no Spec and no Start. A nil box shows none.
func WithJobs(box *outbox.Box) Option { return func(h *handler) { h.box = box } }

// WithActions lets everyone who can reach the handler reset locks, and retry, cancel, pause and resume jobs.
func WithActions() Option { return func(h *handler) { h.writable = true } }

// New returns a dashboard, which is read-only without WithActions. It does no I/O and needs no
// closing: it works only while a page is in view, and for a few seconds after.
func New(options ...Option) http.Handler {
	h := &handler{reads: map[string]read{}, actions: map[string]action{}}
	for _, option := range options {
		if option != nil {
			option(h)
		}
	}
	if h.factory != nil {
		h.addLocks()
	}
	if h.box != nil {
		h.addJobs()
	}
	return h
}

type handler struct {
	factory  *holdfast.Factory
	box      *outbox.Box
	writable bool

	reads   map[string]read
	actions map[string]action
	origins http.CrossOriginProtection
}

// read answers a GET. Its error is a mistake in the query; one from a source is part of the reading.
type read func(*http.Request, url.Values) (reading, error)

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, fmt.Errorf("the query is malformed: %w", err))
	case query.Has("do"):
		h.serveAction(w, r, query)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		refuseMethod(w, r, "GET, HEAD")
	case query.Has("read"):
		h.serveRead(w, r, query)
	case query.Has("asset"):
		serveAsset(w, r, query.Get("asset"))
	default:
		h.servePage(w)
	}
}

func (h *handler) serveRead(w http.ResponseWriter, r *http.Request, query url.Values) {
	read, ok := h.reads[query.Get("read")]
	if !ok {
		refuse(w, http.StatusNotFound, fmt.Errorf("this dashboard has no %.32q to read", query.Get("read")))
	} else if result, err := read(r, query); err != nil {
		refuse(w, http.StatusBadRequest, err)
	} else {
		reply(w, http.StatusOK, result)
	}
}

func reply[T reading | outcome](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the browser has gone
}

func refuse(w http.ResponseWriter, status int, err error) {
	reply(w, status, outcome{Error: text(err.Error())})
}

func refuseMethod(w http.ResponseWriter, r *http.Request, allowed string) {
	w.Header().Set("Allow", allowed)
	refuse(w, http.StatusMethodNotAllowed, fmt.Errorf("the method is %.16s, but must be %s", r.Method, allowed))
}
