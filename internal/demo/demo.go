// Package demo shows holdfast at work, with real calls from separate clients.
package demo

import (
	"context"
	"crypto/rand"
	"io"
	"strings"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/server"
	"github.com/holdfast/holdfast/internal/shard"
)

// Demo has the URLs of the servers to use.
type Demo struct{ Redis, Database string }

// Play plays the scenes, and tells out what happens.
func (d Demo) Play(ctx context.Context, out io.Writer) error {
	return d.onStage(ctx, func(s *stage) error {
		s.out = out
		for _, scene := range []func(context.Context) error{s.priorities, s.capacity, s.crash, s.editors, s.orders} {
			if err := scene(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// onStage calls play with a prefix of its own, whose keys and tables it then deletes.
func (d Demo) onStage(ctx context.Context, play func(*stage) error) error {
	rdb, err := server.Dial(ctx, d.Redis)
	if err != nil {
		return err
	}
	defer rdb.Close()
	db, err := database.Open(ctx, d.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	id := strings.ToLower(rand.Text()[:8])
	layout := shard.Layout{Prefix: "holdfast:demo-" + id}
	if layout.Shards, err = server.Shards(rdb); err != nil {
		return err
	}
	defer func() {
		for i := range layout.Shards {
			rdb.Del(context.WithoutCancel(ctx), layout.Keys(i)...)
		}
	}()

	s := &stage{url: d.Redis, prefix: layout.Prefix, shop: shop{db: db, rdb: rdb, prefix: "holdfast_demo_" + id + "_"}}
	defer s.shop.demolish(ctx)
	if err := s.shop.open(ctx); err != nil {
		return err
	}
	defer s.close()
	return play(s)
}
