package container

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

// A Mount shows a file or folder of this machine in the container.
type Mount struct {
	Source, Target string // both absolute; a Source of the user's is free of links
	Options        string // as the engine takes them, such as "ro,z"
	given          string // the source as the user wrote it
}

// ParseMount reads SRC:DST[:OPTIONS]. The source must exist, since an engine
// would make an empty folder of a mistyped name, or a volume of a relative one.
func ParseMount(text string) (Mount, error) {
	given, rest := fspath.CutAtColon(text)
	target, options, _ := strings.Cut(strings.TrimPrefix(rest, ":"), ":")
	if given == "" || !path.IsAbs(target) || strings.Contains(options, ":") {
		return Mount{}, errors.New("want SRC:DST or SRC:DST:ro, where DST starts with /")
	}
	source, err := absolute(given)
	if err != nil {
		return Mount{}, err
	}
	resolved, err := filepath.EvalSymlinks(source)
	if errors.Is(err, os.ErrNotExist) {
		const format = "%s does not exist; create it, or for a named volume use -docker-arg=--volume=NAME:DST"
		return Mount{}, fmt.Errorf(format, source)
	}
	if err != nil {
		return Mount{}, err
	}
	m := Mount{given: given, Source: resolved, Target: path.Clean(target), Options: options}
	if !m.plain() && strings.Contains(resolved[len(filepath.VolumeName(resolved)):], ":") {
		return Mount{}, fmt.Errorf("the engine cannot apply %q to %s, whose path has a colon", m.Options, resolved)
	}
	return m, nil
}

func absolute(name string) (string, error) { return filepath.Abs(textfile.Expand(name)) }

func (m Mount) readOnly() bool { return slices.Contains(strings.Split(m.Options, ","), "ro") }

// plain reports whether --mount can express m. That option takes any path and never
// creates the source, but only --volume knows the labels of SELinux.
func (m Mount) plain() bool { return m.Options == "" || m.Options == "ro" || m.Options == "rw" }

// option returns m as an option of "docker run".
func (m Mount) option() string {
	if !m.plain() {
		return "--volume=" + m.Source + ":" + m.Target + ":" + m.Options
	}
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Target}
	if m.Options == "ro" {
		fields = append(fields, "readonly")
	}
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // a Builder takes every write
	return "--mount=" + strings.TrimSuffix(record.String(), "\n")
}
