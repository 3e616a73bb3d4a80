package supervise

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// self returns a path to this program that still works after a deploy has replaced its file.
func self() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps a process among our descendants when its parent has ended.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// members returns all living descendants of this process, whatever groups and sessions they have moved to.
func (*family) members() (living []int) {
	children, zombies := map[int][]int{}, map[int]bool{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is sound
	for _, file := range files {
		var pid, parent int
		var state string
		stat, _ := os.ReadFile(file) //nolint:gosec // it is empty if the process has just ended
		// The name between the two is the process's own choice, and may have anything in it.
		if _, err := fmt.Sscan(fmt.Sprintf("%s %s", filepath.Base(filepath.Dir(file)), stat[bytes.LastIndexByte(stat, ')')+1:]), &pid, &state, &parent); err == nil {
			children[parent], zombies[pid] = append(children[parent], pid), state == "Z"
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if !zombies[queue[0]] {
			living = append(living, queue[0])
		}
	}
	return living
}
