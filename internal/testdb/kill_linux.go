package testdb

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// killFamily kills a process and its children. PostgreSQL's each lead a process group, so they are looked up.
func killFamily(parent *os.Process) {
	if parent.Signal(syscall.SIGSTOP) != nil { // so that it neither adds a child nor reaps one
		return
	}
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file) //nolint:gosec // the kernel's own; empty if the process has ended
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file))); err == nil && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent.Pid)) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = parent.Kill()
}
