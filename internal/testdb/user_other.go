//go:build !unix

package testdb

import "os/exec"

func demote(*exec.Cmd, string) error { return nil }
