package testserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Launch starts a server and returns once its log says ready. The function that
// it returns sends the server the given signal, and waits for it to end.
func Launch(cmd *exec.Cmd, ready string, signal os.Signal) (stop func(), err error) {
	log := &readiness{sign: []byte(ready), ready: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = log, log
	DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	var failure error
	exited := make(chan struct{})
	go func() { failure = cmd.Wait(); close(exited) }()
	stop = func() { _ = cmd.Process.Signal(signal); <-exited }
	select {
	case <-log.ready:
		return stop, nil
	case <-exited:
	case <-time.After(time.Minute):
	}
	stop()
	return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, failure, log.text)
}

// OnFreePort calls start with a free port, and again if it fails, as another process may take the port first.
func OnFreePort[T any](start func(port int) (T, error)) (server T, err error) {
	for range 3 {
		var port int
		if port, err = FreePort(); err != nil {
			break
		}
		if server, err = start(port); err == nil {
			break
		}
	}
	return server, err
}

// readiness reads a server's log until it says that it is listening.
type readiness struct {
	sign  []byte
	text  []byte
	seen  bool
	ready chan struct{}
}

func (r *readiness) Write(p []byte) (int, error) {
	if !r.seen {
		r.text = append(r.text, p...)
		if r.seen = bytes.Contains(r.text, r.sign); r.seen {
			close(r.ready)
		}
	}
	return len(p), nil
}
