package container

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/hashicorp/yamux"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/proc"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/transport/child"
)

// SidecarFlag is the flag by which the program is asked to run [Sidecar].
const SidecarFlag = "sidecar"

const (
	sidecarSuffix = "-proxy" // of its container's name
	sidecarReady  = "listening\n"
)

// A sidecar is a second container, which has no network but loopback. The server's
// container shares that loopback. The sidecar listens there, and passes each
// connection to our proxy over its standard streams.
//
// A mounted socket would be simpler, but neither crosses the virtual machine of
// Docker Desktop nor passes SELinux. It would also need the image's entry point wrapped.
type sidecar struct {
	proxy *proxy.Proxy
	input io.Closer
}

// startSidecar returns once the sidecar listens. That includes pulling the image.
func (c *container) startSidecar(ctx context.Context) (*sidecar, error) {
	p, err := proxy.New(c.Hosts, func(r proxy.Refusal) { c.notes.add(r.Error()) })
	if err != nil {
		return nil, err
	}
	args, err := c.sidecarCommand()
	if err != nil {
		return nil, err
	}
	diag.Debugf("running %s %q", c.Engine.Program, args)
	cmd := exec.Command(c.Engine.Program, args...)
	cmd.Stderr = &c.stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	group, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, group.Kill)
	output := bufio.NewReader(stdout)
	line, _ := output.ReadString('\n')
	stop()
	if line != sidecarReady {
		input.Close()
		err := cmd.Wait()
		group.Release()
		c.ended(ctx.Err() != nil)
		exit := &child.Error{Code: max(1, proc.ExitCode(cmd.ProcessState)), Err: fmt.Errorf("the proxy: %w", err)}
		return nil, cmp.Or(context.Cause(ctx), c.explain(exit))
	}
	session, _ := yamux.Server(streams{output, input}, sessionConfig()) // only a wrong config fails
	p.Serve(session)
	go func() {
		<-session.CloseChan()
		_ = cmd.Wait() // its errors are on stderr
		group.Release()
	}()
	return &sidecar{p, input}, nil
}

// sidecarCommand runs our own program in the server's image, so that no other image is needed.
func (c *container) sidecarCommand() ([]string, error) {
	programs, err := c.programMounts([]string{"mcp-docker"})
	if err != nil {
		return nil, err
	}
	args := append(hardenedRun(c.name+sidecarSuffix),
		"--network=none", "--read-only", "--no-healthcheck",
		"--user=0:0", "--cap-add=NET_BIND_SERVICE", // -host localhost listens at 80 and 443
		programs[0].option(), "--entrypoint="+programs[0].Target)
	for _, arg := range c.Extra {
		if strings.HasPrefix(arg, "--platform=") || strings.HasPrefix(arg, "--pull=") {
			args = append(args, arg)
		}
	}
	envArgs, _ := passEnv(nil, nil)
	args = slices.Concat(args, envArgs, []string{"--", c.image(), "-" + SidecarFlag})
	for _, host := range c.Hosts {
		args = append(args, "-host", host.String())
	}
	return args, nil
}

// env returns the variables that lead the server to the proxy. A nil sidecar has none.
func (s *sidecar) env() []string {
	if s == nil {
		return nil
	}
	return s.proxy.Env()
}

func (s *sidecar) close() {
	if s != nil {
		s.input.Close()
		s.proxy.Close()
	}
}

// Sidecar is the program in the sidecar's container. It returns at the end of its input.
func Sidecar(hosts []proxy.Host) error {
	p, err := proxy.New(hosts, nil)
	if err != nil {
		return err
	}
	defer p.Close()
	session, _ := yamux.Client(streams{os.Stdin, os.Stdout}, sessionConfig()) // only a wrong config fails
	if err := p.Relay(session.Open); err != nil {
		return err
	}
	fmt.Print(sidecarReady) // the session is silent until the server, which starts after this, connects
	<-session.CloseChan()
	return nil
}

// streams joins two pipes into one connection.
type streams struct {
	io.Reader
	io.WriteCloser
}

// sessionConfig has no timer that could end the session, since the machine may sleep for any time.
func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.LogOutput = io.Discard
	return config
}
