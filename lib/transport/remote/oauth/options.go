package oauth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"mcpipe/lib/internal/textfile"
)

// SetParams sets Params from words of the form KEY=VALUE.
func (c *Config) SetParams(words []string) error {
	c.Params = url.Values{}
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found || name == "" {
			return errors.New("-authorize-param must have the form KEY=VALUE")
		}
		c.Params.Set(name, value)
	}
	return nil
}

// SetClient sets what mcp-remote's two options say of the client. Each is JSON,
// @FILE or "". The client's id and secret go through expand.
func (c *Config) SetClient(info, metadata string, expand func(string) (string, error)) error {
	given, _, err := readClient("-static-oauth-client-info", info)
	if err != nil {
		return err
	}
	wanted, text, err := readClient("-static-oauth-client-metadata", metadata)
	if err != nil {
		return err
	}
	c.Metadata, c.Scope = text, cmp.Or(wanted.Scope, given.Scope)
	c.AuthMethod = cmp.Or(given.AuthMethod, wanted.AuthMethod)
	c.ClientID, err = expand(given.ID)
	if err != nil {
		return err
	}
	if c.ClientID == "" && info != "" {
		return errors.New(`-static-oauth-client-info lacks "client_id"`)
	}
	c.ClientSecret, err = expand(given.Secret)
	return err
}

// A description is what we read of either option.
type description struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret"`
	Scope      string `json:"scope"`
	AuthMethod string `json:"token_endpoint_auth_method"`
}

func readClient(option, value string) (d description, text []byte, err error) {
	if value == "" {
		return d, nil, nil
	}
	text = []byte(value)
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		text, err = textfile.ReadJSON(textfile.Expand(path))
	}
	if err != nil {
		return d, nil, err
	}
	if json.Unmarshal(text, &d) != nil {
		return d, nil, fmt.Errorf(`%s must be a JSON object such as {"scope":"read write"}, or @FILE`, option)
	}
	return d, text, nil
}
