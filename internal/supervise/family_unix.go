//go:build unix && !linux

package supervise

import (
	"os"
	"syscall"
)

func self() (string, error) { return os.Executable() }

// Only Linux lets a process adopt orphans, or die with its parent.

func adoptOrphans() error { return nil }

func dieWithParent(*syscall.SysProcAttr) {}

// members returns the command's process group if it has its own, or else the command.
func (f *family) members() []int {
	switch {
	case f.command == 0:
		return nil
	case onTerminal():
		return []int{f.command}
	}
	return []int{-f.command}
}
