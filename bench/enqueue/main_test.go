package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestBothServersAreMeasured(t *testing.T) {
	testserver.EachReal(t, func(t *testing.T, server *testserver.Server) {
		var out strings.Builder
		if err := compare(t.Context(), &out, server.URL(), 1, load{clients: 4, length: 20 * time.Millisecond}); err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(`\| 4 \| [1-9]\d* \| [1-9]\d* \| \d+\.\d\d \|`).MatchString(out.String()) {
			t.Errorf("no rates in:\n%s", out.String())
		}
	})
}
