package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

func (s *stage) editors(ctx context.Context) error {
	const name = "product"
	return s.scene(ctx, "4. Two people open one product, and the second is told who has it", name, 4, func() error {
		var servers [2]*objectlock.Table
		for i := range servers {
			f, err := s.client(ctx, "web")
			if err != nil {
				return err
			}
			servers[i] = f.Objects(name, holdfast.WithFixedTTL(15*time.Minute))
		}
		open := func(server *objectlock.Table, editor string) (*holdfast.Lease, error) {
			return server.TryLock(ctx, objectlock.Exclusive, []string{"Computer", "EU"}, holdfast.WithOwner(editor))
		}

		edit, err := open(servers[0], "editor-1")
		if err != nil {
			return err
		}
		s.say("editor-1 opens [Computer EU] on one web server, for 15 minutes")
		_, err = open(servers[1], "editor-2")
		busy, refused := errors.AsType[*holdfast.BusyError](err)
		if !refused {
			return errors.Join(errors.New("the second editor was not refused"), err)
		}
		s.say(fmt.Sprintf("editor-2 opens it on another, and is told that %s has it", busy.Owner))

		time.Sleep(workTime)
		if err := servers[1].Release(ctx, edit.ID()); err != nil {
			return err
		}
		s.say("editor-1 saves; that request reaches the other server, which releases by id")
		if edit, err = open(servers[1], "editor-2"); err != nil {
			return err
		}
		s.say("editor-2 tries again, and has it")
		return edit.Release(ctx)
	})
}
