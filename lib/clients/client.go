// Package clients knows where AI clients keep their MCP servers and how
// each one spells an entry. It reads any client's entries into one type, and
// writes that type in any client's form.
//
// Start with table.go, which has one row for each client. A new client is a new row.
//
// To read every server of a user:
//
//	for _, client := range clients.All() {
//		for _, file := range client.Files(host) {
//			entries, err := file.Entries()
//			...
//		}
//	}
package clients

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/clients/configedit"
)

// A Client is one row of the table of clients.
type Client struct {
	Name   string // as typed after -client
	Title  string // as its makers write it
	Format configedit.Format

	Inherits Inheritance // how much of its environment its servers get
	// FollowsProject says that it starts every server in the folder that the user works in.
	FollowsProject bool

	// MergesFiles says that one program reads all of the user's files. Otherwise each is an edition's own.
	MergesFiles bool
	// ProjectVariable is how its files refer to the project's folder, or "".
	ProjectVariable string

	handshakes []string // how its name starts in the clientInfo that it sends

	rejects configedit.Extras // what it is known not to read, beside UTF-16

	key string // the top-level key that holds the servers

	// user lists the places where the user's file may be, best first, and
	// project does so relative to a project's folder.
	user    func(Host) []string
	project []string
	also    func(Host) []string // further user files, read but not written
	local   bool                // the user's file also has servers for each project
	upward  reach               // how far above the working folder it looks for them
	trusted []string            // further files and folders of a project that it takes commands from

	program string // a command that shows the client is installed
	folder  string // a folder of HOME that does

	syntax   syntax
	shape    shape
	reserved []string // names that the client keeps for itself
}

// A reach says in which folders a client looks for a project's file.
type reach int

const (
	workingFolder reach = iota
	toCheckout          // up to the top of the git checkout
	toRoot
)

// A shape is how a client spells an entry. An empty key is a setting that
// the client lacks.
type shape struct {
	stdioType, remoteType string // values of "type"
	command, args         string // with no args key, command is a list that includes them
	env, cwd              string
	url, headers          string

	passEnv               string // a list of variables to pass on
	bearerEnv, headersEnv string // variables that hold a token, and headers' values

	timeout        string
	timeoutUnit    time.Duration
	timeoutDefault time.Duration // written when none is asked for
	timeoutCalls   bool          // the timeout bounds calls too

	labelled   bool     // an entry repeats its name, and is off unless enabled
	noSSE      bool     // the old HTTP+SSE transport is not spoken
	typedSSE   bool     // it is spoken only if the type is "sse"
	untypedSSE bool     // a URL with no type is an HTTP+SSE server
	barredEnv  []string // variables that an entry may not set
}

// Names returns the name of every client.
func Names() []string {
	var names []string
	for _, c := range All() {
		names = append(names, c.Name)
	}
	return names
}

// Lookup returns the client with the given name.
func Lookup(name string) (*Client, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return nil, fmt.Errorf("unknown client %q: choose from %s", name, strings.Join(Names(), ", "))
	}
	return All()[i], nil
}

// Identify returns the client that has this name in its clientInfo, or nil.
func Identify(infoName string) *Client {
	for _, c := range All() {
		for _, prefix := range c.handshakes {
			if strings.HasPrefix(strings.ToLower(infoName), prefix) {
				return c
			}
		}
	}
	return nil
}

// ProjectPaths returns every file and folder of a project from which some client
// takes servers, hooks or permissions. They are relative, with forward slashes.
// A folder stands for all that is in it.
func ProjectPaths() []string {
	var paths []string
	for _, c := range All() {
		paths = append(paths, c.trusted...)
		for _, file := range c.project {
			folder, _, _ := strings.Cut(file, "/")
			if !slices.Contains(c.trusted, folder) {
				paths = append(paths, file)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// Reaches reports whether the client can connect to e's URL by itself.
func (c *Client) Reaches(e Entry) bool { return c.shape.url != "" && (!e.SSE || !c.shape.noSSE) }

// HasCwd reports whether an entry can name its working folder.
func (c *Client) HasCwd() bool { return c.shape.cwd != "" }

// Timeout reports whether an entry can set its start-up time, and whether
// that setting bounds each call as well.
func (c *Client) Timeout() (startup, calls bool) { return c.shape.timeout != "", c.shape.timeoutCalls }

// Has reports whether the client reads servers in a scope.
func (c *Client) Has(scope Scope) bool {
	return scope == User || scope == Project && c.project != nil || scope == Local && c.local
}

// Rejects names what is in doc that keeps the client from reading it.
func (c *Client) Rejects(doc *configedit.Document) []string {
	var names []string
	has := doc.Extras()
	for name, rejected := range map[string]bool{
		"comments":        has.Comments && c.rejects.Comments,
		"trailing commas": has.TrailingCommas && c.rejects.TrailingCommas,
		"byte order mark": has.Mark && c.rejects.Mark,
		"UTF-16 encoding": has.UTF16 && c.Name != Registry,
	} {
		if rejected {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
