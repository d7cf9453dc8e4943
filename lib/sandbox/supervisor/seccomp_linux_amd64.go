package supervisor

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

func legacyMetadata() []uint32 {
	return []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}

func legacyNaming() []namingCall {
	return []namingCall{
		{trap: unix.SYS_OPEN, flags: 1}, {trap: unix.SYS_CREAT}, {trap: unix.SYS_MKDIR}, {trap: unix.SYS_MKNOD},
		{trap: unix.SYS_SYMLINK, path: 1}, {trap: unix.SYS_LINK, path: 1}, {trap: unix.SYS_RENAME, path: 1},
	}
}
