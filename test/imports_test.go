package test_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramLinksOnlyWhatItUses(t *testing.T) {
	const never = `miniredis|cobra|modernc|(?m)^testing$`
	for pkg, unwanted := range map[string]string{
		".":                 `(?m)^database/sql$|outbox|pgx|mysql`,
		"outbox":            "waitqueue|redis|pgx|mysql",
		"outbox/postgres":   "waitqueue|redis|mysql",
		"outbox/mysql":      "waitqueue|redis|pgx",
		"outbox/sqlite":     "waitqueue|redis|pgx|mysql",
		"outbox/redishint":  "waitqueue|pgx|mysql",
		"outbox/outboxtest": "waitqueue|redis|pgx|mysql",
		"bridge":            "pgx|mysql",
	} {
		linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../"+pkg).Output()
		require.NoError(t, err)
		assert.NotRegexp(t, unwanted+"|"+never, string(linked), pkg)
	}
}
