package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	"mcpipe/lib/app"
	"mcpipe/lib/transport/remote"
	"mcpipe/lib/transport/remote/oauth"
)

// open returns the server that the command line describes. Pasted is as in [oauth.Config].
func open(c *app.Context, pasted io.Reader) (*remote.Server, error) {
	if c.Bool("silent") && !app.Debugging() {
		app.Silence()
	}
	header, err := remote.ReadHeaders(c.StringSlice("header-file"))
	if err != nil {
		return nil, err
	}
	signIn, err := oauthConfig(c, pasted)
	if err := cmp.Or(check(c), remote.SetHeaders(header, c.StringSlice("header")), err); err != nil {
		return nil, app.Usagef("%w", err)
	}
	config := remote.Config{
		URL: c.Operands[0], Transport: remote.Transport(c.String("transport")), AllowHTTP: c.Bool("allow-http"),
		Version: c.String("protocol-version"), Limit: c.Limit(), BodyTimeout: c.Time("body-timeout"),
		UserAgent: "mcp-sse/" + app.Version(), Header: header, OAuth: signIn, NoCookies: c.Bool("disable-cookies"),
		HeaderCommand: remote.HeaderCommand{
			Line: c.String("header-command"), Timeout: c.Time("header-command-timeout"),
		},
		Network: remote.Network{
			CAFile: c.String("ca-file"), CertFile: c.String("client-cert"), KeyFile: c.String("client-key"),
			IPv4:           c.Bool("ipv4"),
			ConnectTimeout: c.Time("connect-timeout"), HeadersTimeout: c.Time("headers-timeout"),
		},
	}
	if c.Bool("keep-alive") || c.IsSet("ping-interval") {
		config.PingInterval = c.Time("ping-interval")
	}
	server, err := remote.New(config)
	if err != nil {
		return nil, app.Usagef("%w", err)
	}
	return server, nil
}

func check(c *app.Context) error {
	switch device, machine := c.Bool("device-code"), c.Bool("client-credentials"); {
	case len(c.Operands) == 0:
		return errors.New("name the server's URL")
	case len(c.Operands) > 2 || len(c.Next) > 0:
		return errors.New("too many operands; quote a header that has a space in it")
	case !slices.Contains([]string{"", "legacy", "auto"}, c.String("protocol")):
		return errors.New("-protocol is legacy or auto; to name a revision, use -protocol-version")
	case c.Bool("skip-issuer-metadata-validation"):
		return errors.New("-skip-issuer-metadata-validation is refused, " +
			"since it lets one authorization server pass for another; " +
			"name the exact issuer with -authorization-server")
	case device && machine, c.Bool("no-oauth") && (device || machine):
		return errors.New("give only one of -no-oauth, -device-code and -client-credentials")
	}
	return nil
}

// oauthConfig returns nil under -no-oauth.
func oauthConfig(c *app.Context, pasted io.Reader) (*oauth.Config, error) {
	config := &oauth.Config{
		MetadataURL: c.String("client-metadata-url"), UseIDToken: c.Bool("use-id-token"), Pasted: pasted,
		Issuer: c.String("authorization-server"), TokenEndpoint: c.String("token-endpoint"),
		Host: c.String("host"), BindHost: c.String("bind-host"),
		CallbackPath: c.String("callback-path"), SuccessURL: c.String("auth-success-url"),
		NoResource: c.Bool("disable-resource-parameter") || c.IsSet("resource") && c.String("resource") == "",
	}
	if !config.NoResource {
		config.Resource = c.String("resource")
	}
	if c.IsSet("auth-timeout") {
		config.Timeout = c.Time("auth-timeout")
	}
	if len(c.Operands) == 2 {
		port, err := strconv.ParseUint(c.Operands[1], 10, 16)
		if err != nil {
			return nil, errors.New("the operand after the URL must be a port number; " +
				"quote a header that has a space in it")
		}
		config.Port = int(port)
	}
	switch {
	case c.Bool("no-oauth"):
		return nil, nil
	case c.Bool("device-code"):
		config.Flow = oauth.Device
	case c.Bool("client-credentials"):
		config.Flow = oauth.ClientCredentials
	}
	return config, cmp.Or(config.SetParams(c.StringSlice("authorize-param")),
		config.SetClient(c.String("static-oauth-client-info"), c.String("static-oauth-client-metadata"), remote.Expand))
}
