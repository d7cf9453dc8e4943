package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func legacyMetadata() []uint32 { return nil }

func openCalls() []openCall { return []openCall{{unix.SYS_OPENAT, 2}} }
