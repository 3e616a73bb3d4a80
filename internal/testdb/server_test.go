package testdb

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
)

func TestACrashKeepsWhatWasCommittedAndNothingElse(t *testing.T) {
	for _, kind := range []Kind{Postgres, MySQL, MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			d, ctx := Private(t, kind), t.Context()
			before, err := database.Open(ctx, d.URL)
			require.NoError(t, err)
			defer before.Close()
			_, err = before.SQL.ExecContext(ctx, "CREATE TABLE marks (n int)")
			require.NoError(t, err)
			open, err := before.SQL.BeginTx(ctx, nil)
			require.NoError(t, err)
			_, err = open.ExecContext(ctx, "INSERT INTO marks VALUES (1000)")
			require.NoError(t, err)
			for range 100 {
				_, err = before.SQL.ExecContext(ctx, "INSERT INTO marks VALUES (1)")
				require.NoError(t, err)
			}

			d.Server.Crash()
			require.Error(t, open.Commit())
			require.NoError(t, d.Server.Restart())

			after, err := database.Open(ctx, d.URL)
			require.NoError(t, err)
			defer after.Close()
			var sum int
			require.NoError(t, after.SQL.QueryRowContext(ctx, "SELECT SUM(n) FROM marks").Scan(&sum))
			require.Equal(t, 100, sum)
		})
	}
}
