package test_test

import (
	"os/exec"
	"strings"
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
		"telemetry":         `pgx|mysql|sqlite|opentelemetry.io/otel/(sdk|exporters)`,
	} {
		linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../"+pkg).Output()
		require.NoError(t, err)
		assert.NotRegexp(t, unwanted+"|"+never, string(linked), pkg)
	}
}

func TestOnlyPackageTelemetryLinksOpenTelemetry(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "../...").Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(listed)) {
		if pkg, deps, _ := strings.Cut(line, " "); strings.Contains(deps, "opentelemetry") {
			linking = append(linking, pkg)
		}
	}
	assert.Equal(t, []string{"github.com/holdfast/holdfast/telemetry"}, linking)
}
