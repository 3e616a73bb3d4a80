package supervise

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	children, dead := map[int][]int{}, map[int]bool{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is sound
	for _, file := range files {
		stat, _ := os.ReadFile(file) //nolint:gosec // it is empty if the process has just ended
		// The name before these is the process's own choice, and may have anything in it.
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 17 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			parent, _ := strconv.Atoi(fields[1])
			state, threads := fields[0], fields[17] // a zombie's other threads may still run
			children[parent], dead[pid] = append(children[parent], pid), state == "Z" && threads == "1"
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if !dead[queue[0]] {
			living = append(living, queue[0])
		}
	}
	return living
}
