// Package given is the reader's program, as the manual's snippets imagine it.
package given

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/mysql"
	"github.com/holdfast/holdfast/outbox/outboxtest"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/redishint"
	"github.com/holdfast/holdfast/outbox/sqlite"
	"github.com/holdfast/holdfast/telemetry"
)

type (
	Order  struct{ ID string }
	Export struct{ Account string }
	Report struct{ Kind string }
)

// Kind makes an Order a job for River too.
func (Order) Kind() string

var (
	ctx context.Context
	err error
	t   *testing.T
	mux *http.ServeMux

	url string
	rdb redis.UniversalClient
	f   *holdfast.Factory
	m   *holdfast.Mutex

	pool  *pgxpool.Pool
	tx    pgx.Tx
	db    *sql.DB
	sqlTx *sql.Tx
	store *postgres.Store
	box   *outbox.Box

	ship   *outbox.Definition[Order]
	report *outbox.Definition[Report]
	remind *outbox.Definition[string]

	rs      *redsync.Redsync
	workers *river.Workers

	order  Order
	amount int
)

func book(context.Context, Order) error
func charge(ctx context.Context, invoice int) error
func requestID(context.Context) string
func requireLogin(http.Handler) http.Handler
func save(ctx context.Context, order Order, token int64) error
func signUp(ctx context.Context, tx *sql.Tx, user string) error
func withRequestID(context.Context, string) context.Context
func withdraw(ctx context.Context, tx pgx.Tx, account, amount int) error
