package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/sandbox"
)

// backends has each name that a config may give. We have no backend of those
// that stand for Auto under another name.
var backends = map[string]sandbox.Backend{
	"": sandbox.Auto, "auto": sandbox.Auto, "firejail": sandbox.Auto, "docker": sandbox.Auto,
	"namespaces": sandbox.Namespaces, "bwrap": sandbox.Namespaces, "bubblewrap": sandbox.Namespaces,
	"landlock": sandbox.Landlock,
	"seatbelt": sandbox.Seatbelt, "sandbox-exec": sandbox.Seatbelt, "none": sandbox.None,
}

func (s *Sandbox) off() bool { return slices.Contains([]string{"off", "disabled", "none"}, s.Mode) }

func (s *Sandbox) check() error {
	backend, known := backends[s.Backend]
	switch {
	case !s.off() && !slices.Contains([]string{"", "auto", "required"}, s.Mode):
		return fmt.Errorf("sandbox.mode is %q; want auto, required or off", s.Mode)
	case !known:
		return fmt.Errorf("sandbox.backend is %q; want auto, namespaces, landlock or seatbelt", s.Backend)
	case backend == sandbox.None && !s.off():
		return errors.New(`sandbox.backend is "none"; to run unconfined, set mode to "off"`)
	}
	return nil
}

// Confine returns base, which the flags made, with the policy's grants and
// limits. A backend that the flags name stands.
func (p *Policy) Confine(base sandbox.Config) sandbox.Config {
	below := func(paths []string) []string {
		paths = slices.Clone(paths)
		for i, path := range paths {
			if path != "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
				paths[i] = filepath.Join(base.Dir, path)
			}
		}
		return paths
	}
	c := base
	c.Read = slices.Concat(base.Read, below(p.Sandbox.Read))
	c.Write = slices.Concat(base.Write, below(p.Sandbox.Write))
	c.Hide = slices.Concat(base.Hide, below(p.Sandbox.Hide))
	c.Hosts = slices.Concat(base.Hosts, p.Sandbox.Hosts)
	c.Env = slices.Concat(base.Env, p.Sandbox.Env)
	c.Net = base.Net || p.Sandbox.AllowNetwork
	c.Limits = sandbox.Limits(p.ResourceLimits)
	if base.Backend == "" {
		c.Backend = p.Sandbox.backend(c)
	}
	return c
}

// backend picks the backend for c, and says so if it is not the one named.
func (s *Sandbox) backend(c sandbox.Config) sandbox.Backend {
	c.Backend = backends[s.Backend]
	switch {
	case s.off():
		return sandbox.None
	case cmp.Or(s.Backend, "auto") == "auto", s.Mode == "required" && c.Backend != sandbox.Auto:
		return c.Backend
	case c.Backend != sandbox.Auto:
		if _, err := try(c); !errors.Is(err, sandbox.ErrUnavailable) {
			return c.Backend
		}
	}
	c.Backend = sandbox.Auto
	if best, err := try(c); err == nil {
		diag.Printf("the sandbox backend %s is not available; using %s", s.Backend, best)
	}
	return sandbox.Auto
}

func try(c sandbox.Config) (sandbox.Backend, error) {
	box, err := sandbox.New(c)
	if err != nil {
		return "", err
	}
	defer box.Close()
	return box.Backend(), nil
}
