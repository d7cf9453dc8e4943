// Package diag writes diagnostics: one line each, on stderr, after the
// program's name. Messages are lower case, have no full stop and hold no secret.
package diag

import (
	"log"
	"sync/atomic"
)

const (
	quiet = iota - 1
	normal
	verbose
)

var level atomic.Int32

// Setup names the program and says whether [Debugf] prints.
func Setup(program string, debug bool) {
	log.SetOutput(Stderr)
	log.SetFlags(0)
	log.SetPrefix(program + ": ")
	level.Store(normal)
	if debug {
		level.Store(verbose)
	}
}

// Silence stops all but [Alert] and the error with which the program ends.
func Silence() { level.Store(quiet) }

// Printf tells the user something that they should know.
func Printf(format string, args ...any) {
	if level.Load() >= normal {
		log.Printf(format, args...)
	}
}

// Debugf prints only under -debug.
func Debugf(format string, args ...any) {
	if Debugging() {
		log.Printf(format, args...)
	}
}

// Debugging reports whether -debug is on, for callers on a hot path.
func Debugging() bool { return level.Load() >= verbose }

// Alert prints even after [Silence], for what the user must act on.
func Alert(format string, args ...any) { log.Printf(format, args...) }
