//go:build unix && !linux

package main

// descendants finds none without /proc. That they have ended shows later, when their output does.
func (*process) descendants() []int { return nil }

func running(int) bool { return false }
