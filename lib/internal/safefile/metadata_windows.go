package safefile

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// Linked reports whether a file is known to have other hard links. Here it is not known.
func Linked(fs.FileInfo) bool { return false }

func copyOwner(*os.File, fs.FileInfo, fs.FileInfo) error { return nil }
func copyAttributes(_, _ *os.File)                       {}

// copyAccessList keeps a file as private as it was. A new one would get the rights of its folder.
// It does nothing on a file system that has no access lists.
func copyAccessList(file, original *os.File) {
	what := windows.SECURITY_INFORMATION(windows.DACL_SECURITY_INFORMATION)
	rights, err := windows.GetSecurityInfo(windows.Handle(original.Fd()), windows.SE_FILE_OBJECT, what)
	if err != nil {
		return
	}
	list, _, err := rights.DACL()
	if err != nil {
		return
	}
	if control, _, _ := rights.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		what |= windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	_ = windows.SetNamedSecurityInfo(file.Name(), windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
}
