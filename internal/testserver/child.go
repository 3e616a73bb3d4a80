package testserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// RoleVariable makes a test binary a child process, and tells it what to do.
const RoleVariable = "HOLDFAST_TEST_ROLE"

// Child is another process of the running test binary, which talks in lines.
type Child struct {
	*os.Process
	t     *testing.T
	cmd   *exec.Cmd
	input io.Writer
	lines chan string
}

// Spawn starts a Child, and kills it when the test ends.
func Spawn(t *testing.T, role string) *Child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0]) //nolint:gosec // this test binary
	cmd.Env = append(os.Environ(), RoleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	DieWithParent(cmd)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}

	c := &Child{Process: cmd.Process, t: t, cmd: cmd, input: input, lines: make(chan string, 1000)}
	go func() {
		defer close(c.lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			c.lines <- scanner.Text()
		}
	}()
	t.Cleanup(c.Kill)
	return c
}

// Kill is kill -9.
func (c *Child) Kill() {
	_ = c.Process.Kill()
	_ = c.cmd.Wait()
}

// Line returns the next line that the child prints, or "" once it has ended.
func (c *Child) Line() string {
	c.t.Helper()
	select {
	case line := <-c.lines:
		return line
	case <-time.After(time.Minute):
		c.t.Fatal("the child says nothing")
		return ""
	}
}

// Expect fails the test unless the child's next line is the given one.
func (c *Child) Expect(want string) {
	c.t.Helper()
	if got := c.Line(); got != want {
		c.t.Fatalf("the child says %q, not %q", got, want)
	}
}

// GoOn sends the child an empty line.
func (c *Child) GoOn() {
	if _, err := fmt.Fprintln(c.input); err != nil {
		c.t.Fatal(err)
	}
}
