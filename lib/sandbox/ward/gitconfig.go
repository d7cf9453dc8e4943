package ward

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

// inertSettings name no program and no path. They are what init, clone,
// submodule and everyday use put in a repository's config. Git has too many of
// the other kind to list, and gains more.
const inertSettings = `(user|author|committer|color|advice|index)\..*` +
	`|core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks` +
	`|autocrlf|eol|safecrlf|quotepath|longpaths|untrackedcache|sharedrepository|sparsecheckout|sparsecheckoutcone)` +
	`|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)` +
	`|remote\.(url|pushurl|fetch|push|pushdefault|mirror|prune|tagopt|promisor|partialclonefilter|gh-resolved)` +
	`|branch\.(remote|pushremote|merge|rebase|description|vscode-merge-base|github-pr-.*)` +
	`|submodule\.(url|active|branch)|lfs\.(repositoryformatversion|access)|init\.defaultbranch` +
	`|pull\.(rebase|ff)|push\.(default|autosetupremote|followtags)|fetch\.prune|(commit|tag)\.gpgsign|(gc|maintenance)\.auto` +
	`|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|rerere\.(enabled|autoupdate)|diff\.(renames|algorithm)` +
	`|log\.date|http\.postbuffer|receive\.deny(deletes|nonfastforwards)`

// configSyntax knows only the plain lines that git itself writes. Any other
// counts as one that runs a program, so git cannot read more into a file than we do.
var configSyntax = sync.OnceValue(func() (syntax struct{ blank, header, setting, inert *regexp.Regexp }) {
	syntax.blank = regexp.MustCompile(`^[ \t]*([#;].*)?\r?\n?$`)
	syntax.header = regexp.MustCompile(`^[ \t]*\[([A-Za-z0-9-]+)( "[^"\\\n]*")?\][ \t]*\r?\n?$`)
	syntax.setting = regexp.MustCompile(`^[ \t]*([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=(.*))?\r?\n?$`)
	syntax.inert = regexp.MustCompile(`^(` + inertSettings + `)$`)
	return syntax
})

// A setting is a line of a config, with the lines that continue it.
type setting struct {
	header string // the line that began its section
	line   string
	name   string // as section.key in lower case, or "" if the line is not plain
	value  string
}

// filterConfig returns text with the settings that are not inert, and that keep
// refuses, turned into comments.
func filterConfig(text string, keep func(setting) bool) string {
	var out strings.Builder
	var header, section string
	syntax := configSyntax()
	for text != "" {
		s := setting{header: header}
		s.line, text = cutContinued(text)
		kept := true
		if m := syntax.header.FindStringSubmatch(s.line); m != nil {
			header, section = strings.TrimSpace(s.line), m[1]
		} else if m := syntax.setting.FindStringSubmatch(s.line); m != nil {
			s.name, s.value = strings.ToLower(section+"."+m[1]), strings.Trim(m[2], " \t\r\"")
			kept = syntax.inert.MatchString(s.name) || keep(s)
		} else if !syntax.blank.MatchString(s.line) {
			if kept = keep(s); kept && strings.Contains(s.line, "[") { // it may begin any section
				header, section = s.line, ""
			}
		}
		if !kept {
			s.line = comment(s.line)
		}
		out.WriteString(s.line)
	}
	return out.String()
}

func comment(line string) string {
	return fmt.Sprintf("# disabled by mcpipe: %q\n", strings.TrimSpace(line))
}

// cutContinued cuts text after its first line that does not end in a backslash.
func cutContinued(text string) (first, rest string) {
	n := 0
	for line := range strings.Lines(text) {
		if n += len(line); !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
			break
		}
	}
	return text[:n], text[n:]
}

// config inspects a config of the repository at gitDir, with the files and hooks that it names.
func (in *inspection) config(path, gitDir string) {
	if path = in.follow(path); path == "" || in.seen[path+"\x00"+gitDir] {
		return
	}
	in.seen[path+"\x00"+gitDir] = true
	text, _ := in.text(path)
	var changed []string // folders of hooks
	filtered := filterConfig(text, func(s setting) bool {
		if s.name == "core.worktree" && in.isWorktree(gitDir, s.value) {
			return true
		}
		if !in.allow(path, s.header+"\n"+strings.TrimSpace(s.line)) {
			return false
		}
		switch s.name {
		case "include.path", "includeif.path":
			in.config(fspath.From(filepath.Dir(path), textfile.Expand(s.value)), gitDir)
		case "core.hookspath":
			// These hooks are mostly tracked, and to rename one would spoil the work tree.
			if dir := fspath.From(filepath.Dir(gitDir), textfile.Expand(s.value)); in.hasNewHook(dir) {
				changed = append(changed, dir)
				return false
			}
		}
		return true
	})
	done := "has had settings turned into comments"
	if changed != nil {
		done += fmt.Sprintf(", among them core.hooksPath, which the user can set again after a review of %q", changed[0])
	}
	if !in.rewrite(path, text, filtered, done) {
		for _, dir := range changed {
			in.hooks(dir)
		}
	}
}

// isWorktree reports whether a checkout at path, as a submodule's config names
// it, would write only where commands can.
func (in *inspection) isWorktree(gitDir, path string) bool {
	steps := strings.Split(strings.ToLower(fspath.ResolveFrom(gitDir, path)), fspath.Separator)
	return !strings.ContainsAny(path, `"\#;~`+"\t\r") && in.staysInside(gitDir, path) && !slices.Contains(steps, ".git")
}
