package testserver

import (
	"cmp"
	"os/exec"
	"syscall"
)

// DieWithParent keeps cmd from outliving a test binary that crashes or times out.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
