package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/rpc"
)

// stopTimeout is longer than a daemon takes to end the most stubborn server.
const stopTimeout = 15 * time.Second

// Stop ends the daemons of the named servers, or all if names is empty. It waits
// until their servers are gone, and returns the name of each.
func Stop(ctx context.Context, names []string) (stopped []string, err error) {
	folder, err := socketFolder()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	files, _ := os.ReadDir(folder) // it is missing if nothing was ever shared
	stopped, errs := make([]string, len(files)), make([]error, len(files))
	var all sync.WaitGroup
	for i, file := range files {
		if strings.HasSuffix(file.Name(), socketSuffix) {
			all.Go(func() { stopped[i], errs[i] = stopOne(ctx, filepath.Join(folder, file.Name()), names) })
		}
	}
	all.Wait()
	stopped = slices.DeleteFunc(stopped, func(name string) bool { return name == "" })
	slices.Sort(stopped)
	return stopped, errors.Join(errs...)
}

// stopOne returns the name of the server at socket, if it has stopped that.
func stopOne(ctx context.Context, socket string, names []string) (string, error) {
	conn, err := dial(socket)
	if err != nil {
		return "", nil //nolint:nilerr // a daemon that was killed has left its socket
	}
	defer conn.Close()
	name, err := awaitReady(ctx, conn)
	chosen := err == nil && (len(names) == 0 || slices.Contains(names, name))
	if chosen {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		_, _ = fmt.Fprintln(conn, rpc.NewNotification(noteStop, "").Text)
		_, _ = io.Copy(io.Discard, conn) // it hangs up last of all
	}
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("the background process at %s does not answer; ps shows it as 'mcp-registry daemon'", socket)
	case chosen:
		return name, nil
	}
	return "", nil
}
