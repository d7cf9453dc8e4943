package supervisor

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func legacyMetadata() []uint32 { return nil }

func legacyNaming() []namingCall { return nil }
