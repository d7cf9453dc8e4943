package rpc

import "unsafe"

// largeMessage is the size from which a message gets special care: its pipe is
// enlarged, and its memory is given back afterwards.
const largeMessage = 1 << 20

// view returns the bytes of s without copying them. They must not be changed.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// offset reports where part lies in whole, if it is a slice of it.
func offset(whole, part string) (int, bool) {
	at := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return int(at), part != "" && at < uintptr(len(whole))
}
