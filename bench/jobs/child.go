package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/holdfast/holdfast/internal/testserver"
)

// roleVariable makes the program a worker for another: "role database [redis]".
const roleVariable = "HOLDFAST_BENCH_WORKER"

// child is this program in another process. The two talk in lines of one number.
type child struct {
	*exec.Cmd
	in  io.Writer
	out io.Reader
}

func spawn(ctx context.Context, role ...string) (c *child, err error) {
	c = &child{Cmd: exec.CommandContext(ctx, os.Args[0])} //nolint:gosec // this program
	c.Env, c.Stderr = append(os.Environ(), roleVariable+"="+strings.Join(role, " ")), os.Stderr
	testserver.DieWithParent(c.Cmd)
	if c.in, err = c.StdinPipe(); err != nil {
		return nil, err
	}
	if c.out, err = c.StdoutPipe(); err != nil {
		return nil, err
	}
	return c, c.Start()
}

func (c *child) kill() { _, _ = c.Process.Kill(), c.Wait() }

// prompt lets the child go on. If it has ended, hear says so.
func (c *child) prompt() { _, _ = fmt.Fprintln(c.in) }

func (c *child) hear() (n int64, err error) {
	if _, err := fmt.Fscanln(c.out, &n); err != nil {
		return 0, fmt.Errorf("the worker has ended: %w", err)
	}
	return n, nil
}

// playWorker is the child's side.
func playWorker(ctx context.Context) error {
	role := strings.Fields(os.Getenv(roleVariable))
	a, err := enter(ctx, role[1])
	if err != nil {
		return err
	}
	if role[0] == "crew" {
		return a.playCrew(ctx)
	}
	return a.playSleeper(ctx, role[0], role[2:])
}
