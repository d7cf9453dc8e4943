package state

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// Restrict closes a new file or folder to other users. Windows ignores the mode
// that it was made with, so it gets an access list for the user and the system alone.
func Restrict(path string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	// In SDDL, P inherits nothing from above, OICI hands down to all below, and FA is full access.
	sddl := "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;" + user.User.Sid.String() + ")"
	rights, err := windows.SecurityDescriptorFromString(sddl)
	if err != nil {
		return err
	}
	list, _, err := rights.DACL()
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	err = windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) { // FAT has no access lists
		return &fs.PathError{Op: "restrict", Path: path, Err: err}
	}
	return nil
}
