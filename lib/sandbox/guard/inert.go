package guard

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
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
	`|pull\.(rebase|ff)|push\.(default|autosetupremote|followtags)|fetch\.prune|(commit|tag)\.gpgsign` +
	`|(gc|maintenance)\.auto|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|rerere\.(enabled|autoupdate)` +
	`|diff\.(renames|algorithm)|log\.date|http\.postbuffer|receive\.deny(deletes|nonfastforwards)`

var inert = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(` + inertSettings + `)$`) })

// IsInert reports whether a setting of git's is known to run nothing.
func IsInert(section, key string) bool { return inert().MatchString(section + "." + key) }

// activeParts returns the files that could make git run a program, in a repository
// that a command made. The entry is its .git, or the HEAD of a bare one.
func (g *Guard) activeParts(entry string) []string {
	top := filepath.Dir(entry)
	repo := gitdir.Repo{Top: top, Dir: top, Common: gitdir.CommonDir(top)}
	switch g.index.entries[entry] {
	case dotGit:
		repo, _ = gitdir.At(top)
	case gitHead:
	default:
		return nil
	}
	// It may lead elsewhere only as a worktree of the user's does. The sandbox's own folders are not checked.
	dirs := []string{repo.Dir, repo.Common}
	isOutside := func(dir string) bool { return g.writeRoot(dir) == "" }
	isOwn := func(dir string) bool { return fspath.Within(repo.Common, fspath.ResolveFrom(top, dir)) }
	if slices.ContainsFunc(g.config.Hide, isOwn) || slices.ContainsFunc(dirs, isOutside) && !repo.Confirmed() {
		return []string{entry}
	}
	var parts []string
	for _, dir := range slices.Compact(dirs) {
		if g.writeRoot(dir) == "" || slices.Contains(g.paths.GitDirs, dir) {
			continue
		}
		for _, name := range []string{"config", "config.worktree"} {
			if path := filepath.Join(dir, name); isLink(path) || fspath.Exists(path) && !g.isInertConfig(path) {
				parts = append(parts, path)
			}
		}
		hooks := filepath.Join(dir, "hooks")
		entries, err := os.ReadDir(hooks)
		isHook := func(e os.DirEntry) bool { return !strings.Contains(e.Name(), ".") } // unlike pre-commit.sample
		if isLink(hooks) || os.IsPermission(err) || slices.ContainsFunc(entries, isHook) {
			parts = append(parts, hooks)
		}
	}
	return parts
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (g *Guard) isInertConfig(path string) bool {
	config, valid := gitdir.ReadConfig(path)
	for _, section := range config {
		for _, s := range section.Settings {
			if section.Name == "core" && s.Key == "worktree" { // as a submodule has
				repo, _ := gitdir.At(fspath.ResolveFrom(filepath.Dir(path), s.Value))
				valid = valid && repo.Dir == filepath.Dir(path) && g.writeRoot(repo.Top) != ""
			} else if !IsInert(section.Name, s.Key) {
				return false
			}
		}
	}
	return valid
}
