package testdb

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestEachKindOfServerIsInstalled(t *testing.T) {
	for _, kind := range []Kind{Postgres, MySQL, MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			if _, found := Find(kind); !found {
				testserver.MissingAloud(t, string(kind)+" server")
			}
		})
	}
}
