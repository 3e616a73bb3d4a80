package objectlock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
	"github.com/holdfast/holdfast/objectlock"
)

var ctx = context.Background()

func Example() {
	f := example.Open()
	defer f.Close()
	products := f.Objects("product", holdfast.WithFixedTTL(15*time.Minute))

	edit, err := products.TryLock(ctx, objectlock.Exclusive, []string{"Computer", "EU"}, holdfast.WithOwner("editor-1/tab-7"))
	example.Check(err)
	id := edit.ID() // which the page keeps, and sends with its next request to any process

	_, err = products.TryLock(ctx, objectlock.Shared, []string{"Computer", objectlock.Any})
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok {
		fmt.Println("it is being edited by", busy.Owner)
	}
	example.Check(products.Release(ctx, id))
	// Output: it is being edited by editor-1/tab-7
}

func ExampleTable_Promote() {
	f := example.Open()
	defer f.Close()
	products := f.Objects("product", holdfast.WithFixedTTL(15*time.Minute))

	// Both may open the product. The first to save wins.
	var ids []string
	for _, editor := range []string{"editor-1", "editor-2"} {
		edit, err := products.TryLock(ctx, objectlock.Optimistic, []string{"Computer"}, holdfast.WithOwner(editor))
		example.Check(err)
		ids = append(ids, edit.ID())
	}
	saving, err := products.Promote(ctx, ids[0])
	example.Check(err)
	example.Check(saving.Release(ctx)) // after a save that it has fenced

	_, err = products.Promote(ctx, ids[1])
	fmt.Println("the second must reload:", errors.Is(err, objectlock.ErrSuperseded))
	// Output: the second must reload: true
}

func ExampleFilter() {
	f := example.Open()
	defer f.Close()
	for _, name := range []string{"product", "order"} {
		_, err := f.Objects(name).Lock(ctx, objectlock.Shared, []string{"7"}, holdfast.WithOwner("report"), holdfast.WithFixedTTL(time.Minute))
		example.Check(err)
	}
	locks, err := f.ListObjects(ctx, objectlock.Filter{Owner: "report"})
	example.Check(err)
	for _, lock := range locks {
		fmt.Println(lock.Name, lock.Argument, lock.Mode)
	}
	// Output:
	// order [7] S
	// product [7] S
}
