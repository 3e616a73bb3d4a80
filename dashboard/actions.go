package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// action changes something in a source.
type action struct {
	cache *cache // of that source
	run   func(context.Context, url.Values) (changed int, err error)
}

// outcome is the answer to an action, or to a request that is refused.
type outcome struct {
	Changed int  `json:"changed"` // also with an error, since some may have been done
	Error   text `json:"error,omitempty"`
}

// queryError is a mistake in a request.
type queryError struct{ error }

func (h *handler) serveAction(w http.ResponseWriter, r *http.Request, query url.Values) {
	action, known := h.actions[query.Get("do")]
	switch err := h.origins.Check(r); {
	case r.Method != http.MethodPost:
		refuseMethod(w, r, http.MethodPost)
	case err != nil:
		refuse(w, http.StatusForbidden, err)
	case !h.writable:
		refuse(w, http.StatusForbidden, errors.New("this dashboard is read-only"))
	case !known:
		refuse(w, http.StatusNotFound, fmt.Errorf("this dashboard has no action %.32q", query.Get("do")))
	default:
		action.serve(w, r, query)
	}
}

func (a action) serve(w http.ResponseWriter, r *http.Request, query url.Values) {
	ctx, cancel := context.WithTimeout(r.Context(), scanTimeout)
	defer cancel()
	changed, err := a.run(ctx, query)
	a.cache.changed()
	if _, mistake := errors.AsType[queryError](err); mistake {
		refuse(w, http.StatusBadRequest, err)
	} else if err != nil {
		reply(w, http.StatusBadGateway, outcome{changed, text(err.Error())})
	} else {
		reply(w, http.StatusOK, outcome{Changed: changed})
	}
}

func byName(do func(context.Context, string) error) func(context.Context, url.Values) (int, error) {
	return func(ctx context.Context, query url.Values) (int, error) {
		name, err := nameIn(query)
		if err != nil {
			return 0, err
		}
		if err := do(ctx, name); err != nil {
			return 0, err
		}
		return 1, nil
	}
}

func byID(do func(context.Context, ...int64) (int, error)) func(context.Context, url.Values) (int, error) {
	return func(ctx context.Context, query url.Values) (int, error) {
		id, err := idIn(query)
		if err != nil {
			return 0, err
		}
		return do(ctx, id)
	}
}

func nameIn(query url.Values) (string, error) {
	if query.Get("name") == "" {
		return "", queryError{errors.New("the name is missing")}
	}
	return query.Get("name"), nil
}

func idIn(query url.Values) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(query.Get("id")), 10, 64)
	if err != nil {
		return 0, queryError{fmt.Errorf("the id %.32q is not a job's number", query.Get("id"))}
	}
	return id, nil
}
