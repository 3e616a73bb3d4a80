//go:build unix

package locks_test

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

const (
	accounts       = 5
	opening  int64 = 1e13 // in each
)

// vault is the bank's database, as the test sees it.
type vault struct {
	testdb.Database
	proxy *toxic.Proxy // between it and the tellers
}

func (r *run) openVault(kind testdb.Kind) {
	db := testdb.Private(r.T, kind)
	r.vault = &vault{db, toxic.Start(r.T, db.Server.Addr)}
	statements := []string{
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)",
		"CREATE TABLE ledger (id BIGINT PRIMARY KEY, source INT NOT NULL, target INT NOT NULL, amount BIGINT NOT NULL)",
	}
	for id := range accounts {
		statements = append(statements, fmt.Sprintf("INSERT INTO accounts VALUES (%d, %d)", id, opening))
	}
	admin := r.admin()
	defer admin.Close()
	require.NoError(r, bridge.Migrate(r.Context(), admin.Store(store.DefaultPrefix)))
	for _, statement := range statements {
		_, err := admin.SQL.ExecContext(r.Context(), statement)
		require.NoError(r, err)
	}
}

func (v *vault) tellersURL() string {
	if v == nil {
		return ""
	}
	return strings.Replace(v.URL, v.Server.Addr, v.proxy.Addr, 1)
}

// admin connects anew, since the server may have crashed since the last time.
func (r *run) admin() *database.Database {
	db, err := database.Open(r.Context(), r.vault.URL)
	require.NoError(r, err)
	return db
}

func (r *run) numbers(query string) (numbers []int64) {
	admin := r.admin()
	defer admin.Close()
	rows, err := admin.SQL.QueryContext(r.Context(), query)
	require.NoError(r, err)
	defer rows.Close()
	for rows.Next() {
		var n int64
		require.NoError(r, rows.Scan(&n))
		numbers = append(numbers, n)
	}
	require.NoError(r, rows.Err())
	return numbers
}

// surplus returns the money that has come from nowhere.
func (r *run) surplus() int64 {
	return r.numbers("SELECT SUM(balance) FROM accounts")[0] - accounts*opening
}

// unexplained returns the accounts whose balances differ from what the ledger says.
func (r *run) unexplained() []int64 {
	return r.numbers(fmt.Sprintf(`SELECT id FROM accounts a WHERE balance <> %d
		+ (SELECT COALESCE(SUM(amount), 0) FROM ledger WHERE target = a.id)
		- (SELECT COALESCE(SUM(amount), 0) FROM ledger WHERE source = a.id)`, opening))
}

// audit checks the balances against the ledger, and the ledger against what the tellers were told.
func (r *run) audit() {
	assert.Zero(r, r.surplus(), "the total")
	assert.Empty(r, r.unexplained(), "accounts that differ from the ledger")
	booked := map[int64]bool{}
	for _, id := range r.numbers("SELECT id FROM ledger") {
		booked[id] = true
	}
	for _, t := range r.transfers {
		if t.Outcome == committed || t.Outcome == refused {
			assert.Equal(r, t.Outcome == committed, booked[t.ID], "whether the ledger has %+v", t)
		}
	}
}
