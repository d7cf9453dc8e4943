package gitdir

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// ReplaceSections puts sections in place of those of the same names in a config.
// One with no settings is only removed. All other text stays, and so do comments.
// It takes the file's lock as git does, so it fails while git is writing.
func ReplaceSections(path string, sections Config) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	config, valid := ReadConfig(path)
	if !valid {
		err = fmt.Errorf("%s is not a valid config", path)
	}
	var text strings.Builder
	for _, s := range config {
		isReplaced := slices.ContainsFunc(sections, func(n Section) bool { return n.Name == s.Name && n.Sub == s.Sub })
		for line := range strings.Lines(s.Text) {
			if start := strings.TrimSpace(line); !isReplaced || strings.HasPrefix(start, "#") || strings.HasPrefix(start, ";") {
				text.WriteString(line)
			}
		}
	}
	if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
		text.WriteString("\n")
	}
	_, writeErr := lock.WriteString(text.String() + sections.String())
	err = errors.Join(err, writeErr, lock.Chmod(info.Mode().Perm()), lock.Close())
	if err == nil {
		err = os.Rename(lock.Name(), path)
	}
	if err != nil {
		_ = os.Remove(lock.Name())
	}
	return err
}
