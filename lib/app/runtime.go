package app

// This file holds all tuning of the Go runtime. The libraries do none.

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// releaseDelay is how long after the last large piece of work its memory is returned.
const releaseDelay = time.Second

var releaseTimer = sync.OnceValue(func() *time.Timer {
	return time.AfterFunc(releaseDelay, func() {
		// The first collection only moves what sync.Pools hold to their victim caches.
		debug.FreeOSMemory()
		debug.FreeOSMemory()
	})
})

// releaseSoon returns free memory to the system once large work stops coming.
// An idle process would otherwise keep it for minutes.
func releaseSoon() { releaseTimer().Reset(releaseDelay) }

// ballast is never touched, so it is never resident, but the collector counts it.
var ballast []byte

// AddBallast makes garbage collection rarer in a busy server. A heap as small as
// ours would otherwise be collected dozens of times a second under load.
//
// The ballast is allocated after the first collection. Allocated at once, it
// would cause a collection in a process that may stay idle.
func AddBallast() {
	runtime.AddCleanup(new(*byte), func(size int) { ballast = slices.Grow(ballast, size) }, 8<<20)
}

// DelayCollection lets the heap grow further between collections, until restore
// is called. It is for start-up work, of which the collector would take a quarter.
func DelayCollection() (restore func()) {
	before := debug.SetGCPercent(400)
	return func() { debug.SetGCPercent(before) }
}
