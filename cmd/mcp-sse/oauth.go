package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/oauth"
	"mcpipe/lib/remote"
	"mcpipe/lib/textfile"
)

func oauthFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "no-oauth", Usage: "never sign in; a 401 is an error"},
		app.TimeFlag("auth-timeout", oauth.DefaultTimeout, "let a call wait `TIME` for a sign-in"),
		&cli.BoolFlag{Name: "device-code", Usage: "sign in with a code, on any machine"},
		&cli.BoolFlag{Name: "client-credentials", Usage: "sign in as the client itself, with no user"},
		&cli.StringFlag{Name: "static-oauth-client-info", Usage: "client_id and client_secret, as `JSON` or @FILE"},
		&cli.StringFlag{Name: "static-oauth-client-metadata", Usage: "scope and what else to register, as `JSON` or @FILE"},
		&cli.StringFlag{Name: "client-metadata-url", Usage: "be the client that the document at `URL` describes"},
		&cli.StringFlag{Name: "authorization-server", Usage: "sign in at `URL`, whichever the server names"},
		&cli.StringFlag{Name: "token-endpoint", Usage: "with -client-credentials, ask `URL` and discover nothing"},
		&cli.StringFlag{Name: "resource", Usage: "ask for tokens for the resource `URL`"},
		&cli.BoolFlag{Name: "disable-resource-parameter", Usage: "name no resource"},
		&cli.StringSliceFlag{Name: "authorize-param", Usage: "add `KEY=VALUE` to the authorization request"},
		&cli.BoolFlag{Name: "use-id-token", Usage: "present the ID token in place of the access token"},
		&cli.StringFlag{Name: "host", DefaultText: oauth.DefaultHost, Usage: "have the browser come back to `HOST`"},
		&cli.StringFlag{Name: "bind-host", Value: oauth.DefaultBindHost, Usage: "wait for the browser on `ADDRESS`"},
		&cli.StringFlag{Name: "callback-path", Value: oauth.DefaultCallbackPath, Usage: "have the browser come back to the URL path `NAME`"},
		&cli.StringFlag{Name: "auth-success-url", Usage: "send the browser to `URL` afterwards"},
		&cli.BoolFlag{Name: "skip-issuer-metadata-validation", Usage: "refused; use -authorization-server"},
	}
}

// oauthConfig returns nil under -no-oauth.
func oauthConfig(c *app.Context, pasted io.Reader) (*oauth.Config, error) {
	config := &oauth.Config{
		MetadataURL: c.String("client-metadata-url"), Pasted: pasted,
		Issuer: c.String("authorization-server"), TokenEndpoint: c.String("token-endpoint"), UseIDToken: c.Bool("use-id-token"),
		Params: url.Values{}, Host: c.String("host"), BindHost: c.String("bind-host"), CallbackPath: c.String("callback-path"), SuccessURL: c.String("auth-success-url"),
	}
	if !c.Bool("disable-resource-parameter") {
		config.Resource = c.String("resource")
	}
	config.NoResource = config.Resource == "" && (c.IsSet("resource") || c.Bool("disable-resource-parameter"))
	if c.IsSet("auth-timeout") {
		config.Timeout = c.Time("auth-timeout")
	}
	switch device, machine := c.Bool("device-code"), c.Bool("client-credentials"); {
	case c.Bool("skip-issuer-metadata-validation"):
		return nil, errors.New("-skip-issuer-metadata-validation is refused, since it lets one authorization server pass for another; " +
			"name the exact issuer with -authorization-server")
	case device && machine, c.Bool("no-oauth") && (device || machine):
		return nil, errors.New("give only one of -no-oauth, -device-code and -client-credentials")
	case device:
		config.Flow = oauth.Device
	case machine:
		config.Flow = oauth.ClientCredentials
	}
	if len(c.Operands) == 2 {
		port, err := strconv.ParseUint(c.Operands[1], 10, 16)
		if err != nil {
			return nil, errors.New("the operand after the URL must be a port number; quote a header that has a space in it")
		}
		config.Port = int(port)
	}
	if c.Bool("no-oauth") {
		return nil, nil
	}
	for _, param := range c.StringSlice("authorize-param") {
		name, value, found := strings.Cut(param, "=")
		if !found || name == "" {
			return nil, errors.New("-authorize-param must have the form KEY=VALUE")
		}
		config.Params.Set(name, value)
	}
	return config, readClient(c, config)
}

// clientJSON is what we read of the two flags that describe the client.
type clientJSON struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret"`
	Scope      string `json:"scope"`
	AuthMethod string `json:"token_endpoint_auth_method"`
}

func readClient(c *app.Context, config *oauth.Config) (err error) {
	var info, metadata clientJSON
	if _, err := readJSON(c, "static-oauth-client-info", &info); err != nil {
		return err
	}
	if info.ID == "" && c.IsSet("static-oauth-client-info") {
		return errors.New(`-static-oauth-client-info lacks "client_id"`)
	}
	if config.Metadata, err = readJSON(c, "static-oauth-client-metadata", &metadata); err != nil {
		return err
	}
	config.Scope, config.AuthMethod = cmp.Or(metadata.Scope, info.Scope), cmp.Or(info.AuthMethod, metadata.AuthMethod)
	if config.ClientID, err = remote.Expand(info.ID); err != nil {
		return err
	}
	config.ClientSecret, err = remote.Expand(info.Secret)
	return err
}

// readJSON decodes a flag that is JSON or @FILE, and returns its text.
func readJSON(c *app.Context, flag string, into *clientJSON) (text []byte, err error) {
	value := c.String(flag)
	if value == "" {
		return nil, nil
	}
	if path, isFile := strings.CutPrefix(value, "@"); !isFile {
		text = []byte(value)
	} else if text, err = textfile.ReadJSON(path); err != nil {
		return nil, err
	}
	if json.Unmarshal(text, into) != nil {
		return nil, fmt.Errorf(`-%s must be a JSON object such as {"scope":"read write"}, or @FILE`, flag)
	}
	return text, nil
}
