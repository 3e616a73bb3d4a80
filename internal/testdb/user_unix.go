//go:build unix

package testdb

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// demote has cmd run as nobody, who is given dir, if we are root. PostgreSQL and PgBouncer refuse to run as root.
func demote(cmd *exec.Cmd, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(dir, nobody, nobody)
}
