package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/sandbox/guard"
)

// A configCopy is what commands have in place of a locked repository config.
//
// With the real file read-only, "git checkout -b x --track" would switch the
// branch, fail to record its upstream, and exit with 0. So commands see a link to a
// copy, which git follows. When a call ends, what git keeps there about branches and
// new remotes is carried over to the real file. Every other change is dropped.
type configCopy struct {
	path  string       // of the copy
	link  string       // leads to it, and is mounted on the real file
	text  string       // as we last wrote it
	stamp fspath.Stamp // of the copy at that time
}

// addGitCopies shows the repositories' configs without their credentials. Only mounts can.
func (s *Sandbox) addGitCopies(v *view, paths guard.Paths) {
	for _, config := range paths.GitConfigs {
		r := rule{access: hidden, origin: guarded}
		if text, _ := gitdir.ReadFile(config); s.backend == Namespaces {
			r.access, r.copy = readable, s.home.saveSettings(config, gitdir.WithoutCredentials(text))
		}
		v.rules[config] = r
	}
	if s.backend != Namespaces {
		return
	}
	for _, dir := range paths.GitDirs {
		config := filepath.Join(dir, "config")
		if _, locked := slices.BinarySearch(paths.Locked, config); locked {
			v.rules[config] = rule{access: readable, origin: guarded, copy: s.copyConfig(config).link}
		}
	}
	s.excludeHidden(v, paths.Hidden)
}

// excludeHidden has git ignore the checkout's hidden files, at which "git add -A" would stop.
func (s *Sandbox) excludeHidden(v *view, hiddenPaths []string) {
	exclude := filepath.Join(s.repo.Common, "info", "exclude")
	if s.repo.Dir == "" || v.access(exclude) != writable || s.throughWritable(exclude) {
		return
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	var patterns string
	for _, path := range hiddenPaths {
		if fspath.Beneath(path, s.repo.Top) {
			patterns += escape.Replace(path[len(s.repo.Top):]) + "\n"
		}
	}
	if text, ok := gitdir.ReadFile(exclude); ok && patterns != "" {
		v.rules[exclude] = rule{access: readable, origin: guarded, copy: s.home.saveSettings(exclude, text+"\n"+patterns)}
		v.follow(exclude)
	}
}

// copyConfig returns the copy of a config. It brings the copy up to date, unless a running command has changed it.
func (s *Sandbox) copyConfig(config string) *configCopy {
	c := s.configs[config]
	if c == nil {
		name := fmt.Sprint("config-", len(s.configs))
		c = &configCopy{path: filepath.Join(s.private.path(configsFolder), name), link: s.private.path(name)}
		_ = os.Symlink(c.path, c.link) // if it fails, so does the mount
		s.configs[config] = c
	}
	if now, _ := fspath.StampOf(c.path); now == c.stamp {
		c.reset(config, slices.ContainsFunc(s.grants, func(g grant) bool { return g.target == config }))
	}
	return c
}

func (c *configCopy) reset(config string, withCredentials bool) {
	text, _ := gitdir.ReadFile(config)
	if !withCredentials {
		text = gitdir.WithoutCredentials(text)
	}
	if now, _ := fspath.StampOf(c.path); text != c.text || now != c.stamp || c.stamp == (fspath.Stamp{}) {
		replaceFile(filepath.Dir(c.path), filepath.Base(c.path), text)
		c.text = text
		c.stamp, _ = fspath.StampOf(c.path)
	}
}

// keepGitSettings carries over what commands changed in the copies. It returns a
// sentence about each config whose changes were dropped. The caller holds s.mu.
func (s *Sandbox) keepGitSettings() (dropped string) {
	for config, c := range s.configs {
		if now, _ := fspath.StampOf(c.path); now == c.stamp {
			continue
		}
		if err := c.carryOver(config); err != nil {
			dropped += fmt.Sprintf("The change to %s was not kept: %v. ", config, err)
		}
		c.stamp, _ = fspath.StampOf(c.path)
		c.text = ""
		s.copyConfig(config)
	}
	return dropped
}

type sectionID struct{ name, sub string }

func bySection(config gitdir.Config) map[sectionID][]gitdir.Setting {
	sections := map[sectionID][]gitdir.Setting{}
	for _, s := range config {
		id := sectionID{s.Name, s.Sub}
		sections[id] = append(sections[id], s.Settings...)
	}
	return sections
}

func (c *configCopy) carryOver(config string) error {
	const refusal = "it decides what git runs outside the sandbox, and only -write %s opens it"
	info, err := os.Lstat(c.path)
	changed, valid := gitdir.ReadConfig(c.path)
	if err != nil || !info.Mode().IsRegular() || !valid {
		return fmt.Errorf(refusal, config)
	}
	original, _ := gitdir.Parse(c.text)
	before, after := bySection(original), bySection(changed)
	var replaced gitdir.Config
	var refused error
	for _, s := range slices.Concat(original, changed) {
		id := sectionID{s.Name, s.Sub}
		if slices.Equal(before[id], after[id]) {
			continue
		}
		isNew := len(before[id]) == 0 && slices.Contains([]string{"remote", "submodule", "lfs"}, s.Name)
		isActive := func(setting gitdir.Setting) bool {
			return !guard.IsInert(s.Name, setting.Key) && !slices.Contains(before[id], setting)
		}
		if (s.Name == "branch" || isNew) && !slices.ContainsFunc(after[id], isActive) {
			replaced = append(replaced, gitdir.Section{Name: s.Name, Sub: s.Sub, Settings: after[id]})
		} else {
			refused = fmt.Errorf(refusal, config)
		}
		before[id] = after[id] // a section can stand in a file twice
	}
	if len(replaced) > 0 {
		return errors.Join(refused, gitdir.ReplaceSections(config, replaced))
	}
	return refused
}
