package outbox

import (
	"cmp"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// Rate lets at most Jobs attempts start in any stretch of Per, and those all at once. The zero Rate sets no limit.
type Rate struct {
	Jobs int
	Per  time.Duration
}

func (r Rate) check(field string) error {
	if r == (Rate{}) {
		return nil
	}
	return cmp.Or(checkRange(field+".Jobs", r.Jobs, 1, 1_000_000_000), checkRange(field+".Per", r.Per, time.Millisecond, century))
}

func (s Spec[T]) limits() store.Limits {
	return store.Limits{
		Name:   store.Limit{Running: s.ClusterConcurrency, Starts: s.ClusterRate.Jobs, Per: s.ClusterRate.Per},
		Tenant: store.Limit{Running: s.TenantConcurrency, Starts: s.TenantRate.Jobs, Per: s.TenantRate.Per},
	}
}

func (s Spec[T]) checkLimits() error {
	err := cmp.Or(
		checkRange("ClusterConcurrency", s.ClusterConcurrency, 0, MaxClusterConcurrency), s.ClusterRate.check("ClusterRate"),
		checkRange("TenantConcurrency", s.TenantConcurrency, 0, MaxClusterConcurrency), s.TenantRate.check("TenantRate"))
	switch limited := s.limits().Tenant != (store.Limit{}); {
	case err != nil:
		return err
	case limited && s.Tenant == nil:
		return errors.New("TenantConcurrency and TenantRate need a Tenant function")
	case !limited && s.Tenant != nil:
		return errors.New("a Tenant function needs TenantConcurrency or TenantRate")
	}
	return nil
}
