package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
)

// Status writes a table of the stored sign-ins to server, or to all servers if
// that is nil. It holds no secret. It fails if server has none that can be used.
func Status(out io.Writer, server *url.URL) error {
	prefix, usable := "", false
	if server != nil {
		prefix = (&store{server: server}).prefix()
	}
	paths, err := recordFiles(prefix)
	var rows []string
	for _, path := range paths {
		r, failed := state.Load[record](path, storeFormat)
		g := r.Grant
		err = errors.Join(err, failed)
		if g.Bearer == "" {
			continue
		}
		if u, err := url.Parse(r.Server); err == nil { // the first release stored the whole path
			r.Server, g.Issuer = DisplayURL(u), Redact(g.Issuer, u)
		}
		row := []string{r.Server, printable(g.Issuer), g.state(), cmp.Or(printable(g.Scope), "-")}
		rows = append(rows, strings.Join(row, "\t"))
		usable = usable || g.Refresh != "" || !g.expired()
	}
	slices.Sort(rows)
	if len(rows) > 0 {
		w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "SERVER\tISSUER\tSTATE\tSCOPE\n"+strings.Join(rows, "\n"))
		err = errors.Join(err, w.Flush())
	}
	switch {
	case usable || err != nil:
		return err
	case server != nil:
		return fmt.Errorf("not signed in to %s; run 'mcp-sse login' with that URL", DisplayURL(server))
	}
	diag.Printf("not signed in to any server")
	return nil
}

func (g grant) state() string {
	switch {
	case g.Refresh != "":
		return "signed in, renews itself"
	case g.expired():
		return "expired"
	case g.Expiry.IsZero():
		return "signed in"
	}
	return "signed in until " + g.Expiry.Local().Format(time.DateTime)
}

// printable keeps what a server wrote from driving the user's terminal.
func printable(text string) string {
	quoted := fmt.Sprintf("%q", text)
	return quoted[1 : len(quoted)-1]
}
