//go:build !unix

package testserver

import "os"

// Only Unix can pause a process. Sending no signal is an error.
var pauseSignal, resumeSignal os.Signal
