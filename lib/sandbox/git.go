package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox/guard"
)

// maxIncludeDepth is git's own limit on configs that include each other.
const maxIncludeDepth = 10

// gitPathSettings name a file or folder that git reads.
var gitPathSettings = strings.Fields(`core.excludesfile core.attributesfile core.hookspath commit.template
	init.templatedir mailmap.file blame.ignorerevsfile diff.orderfile`)

// addGit makes git behave as in the user's shell: with the global settings, and the files that they name.
func (b *builder) addGit() {
	var global gitdir.Config
	for _, path := range gitdir.UserConfigs() {
		global = append(global, b.gitSettings(path, 0)...)
	}
	b.inHome[".gitconfig"] = b.home.saveSettings("gitconfig", global.String())
	b.inHome[filepath.FromSlash(".config/git/config")] = ""
	for _, name := range []string{"ignore", "attributes"} {
		link, path := filepath.Join(".config", "git", name), filepath.Join(gitdir.UserDir(), name)
		b.inHome[link] = ""
		if b.showForGit(path) {
			b.inHome[link] = path
		}
	}
	if b.repo.Dir == "" {
		return
	}
	b.follow(filepath.Join(b.repo.Common, "worktrees"))
	for _, file := range b.repo.WorktreeFiles() {
		b.showIfHidden(file)
	}
	local := filepath.Join(b.repo.Common, "config")
	config, _ := gitdir.ReadConfig(local)
	b.follow(local)
	for _, name := range gitPathSettings {
		// A repository may have come in an archive, so its settings open only the names of ignored files and hooks.
		for _, path := range config.Values(name) {
			path = textfile.Expand(path)
			if base := strings.ToLower(filepath.Base(path)); strings.Contains(base, "ignore") || strings.Contains(base, "hook") {
				b.showForGit(path)
			}
		}
	}
}

// showForGit lets git read a file or folder that its settings name, and reports whether there is one.
func (b *builder) showForGit(path string) bool {
	if !filepath.IsAbs(path) || guard.TooWide(path) || b.throughWritable(path) {
		return false
	}
	b.followIdentity(path)
	b.showIfHidden(path)
	return fspath.Exists(path)
}

// gitSettings returns one of the user's configs as commands get it. It has no
// credentials unless the user granted the file, and its includes lead to such copies.
func (b *builder) gitSettings(path string, depth int) gitdir.Config {
	target, _ := fspath.Resolve(path)
	b.follow(target)
	text, _ := gitdir.ReadFile(target)
	hides := func(hide string) bool { return fspath.Within(target, fspath.ResolveFrom(".", textfile.Expand(hide))) }
	if depth > maxIncludeDepth || slices.ContainsFunc(b.config.Hide, hides) {
		return nil
	}
	if b.rules[target].origin != named {
		text = gitdir.WithoutCredentials(text)
	}
	config, _ := gitdir.Parse(text)
	for i := range config {
		section := &config[i]
		for prefix, dir := range map[string]string{":~/": b.userHome, ":./": filepath.Dir(target)} {
			if section.Name == "includeif" {
				section.Sub = strings.Replace(section.Sub, prefix, ":"+filepath.ToSlash(dir)+"/", 1)
			}
		}
		// The keys are closed, so a commit that asked for a signature would fail.
		section.Settings = slices.DeleteFunc(section.Settings, func(s gitdir.Setting) bool { return s.Key == "gpgsign" })
		for j := range section.Settings {
			b.gitSetting(section.Name, &section.Settings[j], path, depth)
		}
	}
	return config
}

func (b *builder) gitSetting(section string, s *gitdir.Setting, file string, depth int) {
	switch name := section + "." + s.Key; {
	case name == "include.path" || name == "includeif.path":
		included := fspath.From(filepath.Dir(file), textfile.Expand(s.Value))
		s.Value = b.home.saveSettings(fmt.Sprint("git", depth, included), b.gitSettings(included, depth+1).String())
	case slices.Contains(gitPathSettings, name):
		s.Value = textfile.Expand(s.Value)
		b.showForGit(s.Value)
	case section == "filter" || section == "diff" || section == "merge":
		for word := range strings.FieldsSeq(s.Value) {
			if program := textfile.Expand(strings.Trim(word, `"'`)); filepath.IsAbs(program) {
				b.addProgram(program, false)
			}
		}
	}
}
