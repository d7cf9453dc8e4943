package oauth

import (
	"bufio"
	"context"
	"crypto/subtle"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
)

// pageWait is how long the last page has to reach the browser.
const pageWait = 250 * time.Millisecond

// startParam, with the sign-in's state as its value, asks the callback for the sign-in page.
const startParam = "start"

// awaitCallback serves listener until the browser comes back from wait, and returns
// what finish makes of its query. Other requests change nothing.
func (c *Client) awaitCallback(
	ctx context.Context, listener net.Listener, wait pending, finish func(url.Values) error,
) error {
	var (
		once    sync.Once
		outcome error
		done    = make(chan struct{})
	)
	settle := func(result func() error) {
		once.Do(func() {
			defer close(done)
			outcome = result()
		})
	}
	handle := func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		hasState := func(param string) bool {
			return r.URL.Path == c.CallbackPath &&
				subtle.ConstantTimeCompare([]byte(query.Get(param)), []byte(wait.State)) == 1
		}
		if hasState(startParam) {
			http.Redirect(w, r, wait.URL, http.StatusSeeOther)
			return
		}
		if !hasState("state") {
			writePage(w, http.StatusBadRequest, "Unknown sign-in",
				"This is not the sign-in that mcpipe is waiting for. Use the newest tab.")
			return
		}
		settle(func() error { return finish(query) })
		switch {
		case outcome != nil:
			writePage(w, http.StatusBadRequest, "Sign-in failed", outcome.Error())
		case c.SuccessURL != "":
			w.Header().Set("Referrer-Policy", "no-referrer")
			http.Redirect(w, r, c.SuccessURL, http.StatusSeeOther)
		default:
			writePage(w, http.StatusOK, "Signed in",
				"You are signed in to "+DisplayURL(c.server)+", and can close this tab.")
		}
	}
	server := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(handle)}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	defer server.Close()
	select {
	case <-done:
	case <-ctx.Done():
		settle(func() error { return context.Cause(ctx) })
	}
	ctx, cancel := context.WithTimeout(ctx, pageWait)
	defer cancel()
	_ = server.Shutdown(ctx) // a browser's spare connection may outlast the wait
	return outcome
}

func writePage(w http.ResponseWriter, status int, title, text string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintf(w, `<!doctype html><meta name="color-scheme" content="light dark"><title>%[1]s</title>`+
		`<body style="font:1.1em system-ui;max-width:36em;margin:20vh auto"><h1>%[1]s</h1><p>%[2]s`,
		title, html.EscapeString(text))
}

// forwardPasted hands each address that the user pastes to the callback,
// whichever process serves that. It ends with its input.
func (c *Client) forwardPasted(ctx context.Context) {
	for lines := bufio.NewScanner(c.Pasted); lines.Scan() && ctx.Err() == nil; {
		pasted, err := url.Parse(strings.TrimSpace(lines.Text()))
		r, _ := c.store.load() // a record that cannot be read has no sign-in pending
		if err != nil || !r.Pending.open() || pasted.Query().Get("state") != r.Pending.State {
			diag.Alert("that is not the address that this sign-in ends at; " +
				"paste all of it, from the browser's address bar")
			continue
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Pending.Listener+"?"+pasted.RawQuery, nil)
		if err != nil {
			continue
		}
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err == nil {
			response.Body.Close()
		}
	}
}
