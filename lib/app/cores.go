package app

import (
	"os"
	"runtime"
)

// UseHalfTheCores is for a relay whose children do the real work on the same machine.
//
// Each call wakes a goroutine for a few microseconds. With a thread for each core,
// the runtime spends a sixth of its time waking threads and parking them again.
// GOMAXPROCS in the environment overrides this.
func UseHalfTheCores() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	}
}
