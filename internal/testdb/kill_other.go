//go:build !linux

package testdb

import "os"

// killFamily kills a process. PostgreSQL's children notice, and exit without a checkpoint.
func killFamily(parent *os.Process) { _ = parent.Kill() }
