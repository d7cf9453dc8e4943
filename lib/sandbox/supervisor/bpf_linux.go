//go:build amd64 || arm64

package supervisor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's low half comes first.
const (
	offsetTrap = 0
	offsetArch = 4
	offsetArgs = 16
)

// A test holds when the masked bits of an argument equal value.
type test struct{ arg, mask, value uint32 }

func is(arg, value uint32) test { return test{arg, ^uint32(0), value} }

// A filter is a seccomp program in the making. The first match decides, and
// between matches the accumulator holds the number of the call.
type filter []unix.SockFilter

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// unless skips the next n instructions unless the comparison with value holds.
func unless(comparison uint16, value uint32, n int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: uint8(n)}
}

const allow = unix.SECCOMP_RET_ALLOW

func fail(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// startFilter refuses the calls of other architectures, whose numbers differ,
// and those newer than the rules, which nobody has judged.
func startFilter() filter {
	return filter{
		load(offsetArch),
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch, Jt: 1},
		verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetTrap),
		unless(unix.BPF_JGT, newestCall, 1),
		verdict(fail(unix.ENOSYS)),
	}
}

// always gives calls an action whatever their arguments.
func (f *filter) always(action uint32, traps ...uint32) {
	for i, trap := range traps {
		jump := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: trap, Jt: uint8(len(traps) - 1 - i)}
		if i == len(traps)-1 {
			jump.Jf = 1
		}
		*f = append(*f, jump)
	}
	*f = append(*f, verdict(action))
}

// when gives a call an action if all the tests hold.
func (f *filter) when(action, trap uint32, tests ...test) {
	*f = append(*f, unless(unix.BPF_JEQ, trap, 3*len(tests)+2))
	for i, t := range tests {
		*f = append(*f,
			load(offsetArgs+8*t.arg),
			unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask},
			unless(unix.BPF_JEQ, t.value, 3*(len(tests)-1-i)+1))
	}
	*f = append(*f, verdict(action), load(offsetTrap))
}

// finish allows everything else and encodes the program.
func (f filter) finish() []byte {
	var b []byte
	for _, ins := range append(f, verdict(allow)) {
		b = binary.NativeEndian.AppendUint16(b, ins.Code)
		b = binary.NativeEndian.AppendUint32(append(b, ins.Jt, ins.Jf), ins.K)
	}
	return b
}
