package install

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/fspath"
)

// checkUnshared returns why git would publish a secret that is written to the file, or nil.
// A project's file must be ignored, since the next "git add" would take it. Any other need
// only be untracked: many keep a few files of HOME in git, and never add the rest.
func (c *config) checkUnshared(ctx context.Context) error {
	path, _ := fspath.Resolve(c.Path) // a link may lead into a checkout of dot files
	top := clients.Host{Dir: filepath.Dir(path)}.Checkout()
	if top == "" {
		return nil
	}
	// Each command exits with 0 for yes and 1 for no. A checkout could name any program as its fsmonitor.
	git := func(args ...string) (bool, error) {
		args = append([]string{"-C", top, "-c", "core.fsmonitor=false"}, args...)
		err := exec.CommandContext(ctx, "git", append(args, "--", path)...).Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.ExitCode() == 1 {
			return err == nil, nil
		}
		return false, fmt.Errorf("%s is in a checkout, and git cannot say whether it is tracked (%w)", c.Path, err)
	}
	tracked, err := git("--literal-pathspecs", "ls-files", "--error-unmatch")
	switch {
	case tracked:
		return fmt.Errorf("git tracks %s", c.Path)
	case err != nil || c.Scope != clients.Project:
		return err
	}
	ignored, err := git("check-ignore", "--quiet")
	if err == nil && !ignored {
		return fmt.Errorf("%s is not in .gitignore", c.Path)
	}
	return err
}
