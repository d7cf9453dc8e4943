package rpc

import (
	"runtime/debug"
	"sync"
	"time"
	"unsafe"
)

// largeMessage is the size from which a message's memory is given back.
const largeMessage = 1 << 20

var releaseTimer = sync.OnceValue(func() *time.Timer {
	return time.AfterFunc(time.Hour, func() {
		// The first collection only ages what pools hold.
		debug.FreeOSMemory()
		debug.FreeOSMemory()
	})
})

// releaseSoon returns free memory to the system once large messages stop
// coming. An idle process would otherwise keep it for minutes.
func releaseSoon() { releaseTimer().Reset(time.Second) }

// view returns the bytes of s without copying them. They must not be changed.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// offset reports where part lies in whole, if it is a slice of it.
func offset(whole, part string) (int, bool) {
	at := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return int(at), part != "" && at < uintptr(len(whole))
}
