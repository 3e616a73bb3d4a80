// Editors has two people edit one product under optimistic locks. Each step could
// be a request to a different process, since only the lock's id passes between them.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/objectlock"
)

func main() { example.Run(run) }

const editTime = 15 * time.Minute

// open returns the id for the page to keep. The owner is one edit, and not one person, who may have two tabs.
func open(ctx context.Context, products *objectlock.Table, product, edit string) (string, error) {
	lease, err := products.TryLock(ctx, objectlock.Optimistic, []string{product}, holdfast.WithOwner(edit), holdfast.WithFixedTTL(editTime))
	if err != nil {
		return "", err
	}
	lease.Detach()
	return lease.ID(), nil
}

func save(ctx context.Context, products *objectlock.Table, id string) (string, error) {
	lease, err := products.Promote(ctx, id)
	switch {
	case errors.Is(err, objectlock.ErrSuperseded):
		return "somebody else has saved first; reload", nil
	case err != nil:
		return "", err
	}
	// Write the product here, in bridge.InTx with this lease.
	return "saved", lease.Release(ctx)
}

func run(ctx context.Context, url string) error {
	f, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer f.Close()
	products := f.Objects("product")

	edits, ids := []string{"editor-1/tab-7", "editor-2/tab-3"}, make([]string, 2)
	for i, edit := range edits {
		if ids[i], err = open(ctx, products, "Computer", edit); err != nil {
			return err
		}
	}
	if err := products.Refresh(ctx, ids[1], editTime); err != nil { // as a page does while its user types
		return err
	}
	for i, id := range ids {
		answer, err := save(ctx, products, id)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", edits[i], answer)
	}
	return nil
}
