package registry

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote"
	"mcpipe/lib/transport/remote/oauth"
)

// signInTime is how long a remote member may take to start when a user may have to sign in.
const signInTime = 5 * time.Minute

// dial returns the end of a remote member. Only a run that is wanted may open a browser.
func (n *run) dial() (rpc.End, error) {
	s, options := n.entry, n.registry.options
	if n.wanted {
		n.startup = max(n.startup, signInTime)
	}
	config := remote.Config{
		URL: s.URL, AllowHTTP: s.AllowHTTP, Limit: options.MaxMessage,
		Header: http.Header{}, HeaderCommand: remote.HeaderCommand{Line: s.HeaderCommand},
	}
	if s.SSE {
		config.Transport = remote.SSEFirst
	}
	for name, value := range s.Headers {
		config.Header.Set(name, value)
	}
	if config.Header.Get("Authorization") == "" && !s.OAuth.Off {
		var err error
		if config.OAuth, err = signIn(s.OAuth, n.wanted); err != nil {
			return nil, err
		}
		if options.Interactive { // a command that gave up would take the sign-in with it
			config.OAuth.Timeout = signInTime
		}
	}
	server, err := remote.New(config)
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "-allow-http", `set "allowHttp": true in its entry`, 1))
	}
	return server.Open, nil
}

func signIn(o serverlist.OAuth, attended bool) (*oauth.Config, error) {
	back, err := url.Parse(o.RedirectURL)
	if err != nil || o.RedirectURL != "" && back.Scheme != "http" {
		return nil, errors.New("its redirect URL must be such as http://localhost:3334/callback")
	}
	port, _ := strconv.Atoi(back.Port()) // with none, the server's steady one
	return &oauth.Config{
		Unattended: !attended,
		ClientID:   o.ClientID, ClientSecret: o.ClientSecret, ClientName: o.ClientName, MetadataURL: o.ClientMetadataURL,
		AuthMethod: o.AuthMethod, Scope: o.Scope, Resource: o.Resource,
		Host: back.Hostname(), Port: port, CallbackPath: back.Path,
	}, nil
}
