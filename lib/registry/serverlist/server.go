package serverlist

import (
	"errors"
	"time"

	"mcpipe/lib/clients"
)

// The reasons for skipping an entry that are no fault of it.
var (
	ErrDisabled = errors.New("it is disabled")
	ErrSelf     = errors.New("it is this registry itself")
	// ErrClientHasIt is set by [List.For].
	ErrClientHasIt = errors.New("this client starts it by itself")
)

// onPurpose reports whether a reason for skipping an entry is one of those above.
func onPurpose(skip error) bool {
	return errors.Is(skip, ErrDisabled) || errors.Is(skip, ErrSelf) || errors.Is(skip, ErrClientHasIt)
}

// A Server is one entry, with its variables filled in.
type Server struct {
	Name   string
	Source string // the file that has it
	Skip   error  // why it cannot be used, or nil
	Launch

	Description string
	Tags        []string
	BestFor     []string
	Heavy       bool

	Shared    bool          // one process serves all of the user's registries
	KeepAlive bool          // the entry asks outright that it keep running between shell calls
	Ephemeral bool          // it runs only while it has calls
	Idle      time.Duration // if not zero, it is stopped after so long with none
	Startup   time.Duration // how long it may take to start; zero if not set

	// Secrets are the values that may be credentials: those of the entry's
	// variables, environment and headers.
	Secrets []string

	// Withheld names, in order, the variables of our environment that it must not get.
	// Either only other entries name them, or its own client would not pass them.
	Withheld []string

	origin *origin
}

// An origin is where a server comes from, and what was learnt in reading it.
type origin struct {
	file     clients.File
	entry    clients.Entry // as written, but for a command line, which is split
	imported bool          // the file is a client's
	inherits clients.Inheritance
	names    []string // the variables that the entry refers to
	notes    []string
}

// A Launch is all that decides what a server offers. It has Argv or URL.
type Launch struct {
	Argv  []string
	Env   map[string]string // laid over our own
	Unset []string          // variables of ours that it does not get
	Dir   string            // "" for our own
	// Sandbox is nil for a server that is not confined.
	Sandbox *Sandbox `json:",omitzero"`

	URL           string
	SSE           bool // it asks for the older transport
	AllowHTTP     bool // the URL may be plain http beyond loopback
	Headers       map[string]string
	HeaderCommand string // a shell command that prints more
	OAuth         OAuth

	Allowed []string // nil allows all tools
	Blocked []string
	Stages  Stages `json:",omitzero"`
}

// A Sandbox has the grants of a confined server, as mcp-exec -server takes them.
type Sandbox struct {
	Read, Write []string // absolute paths
	Hosts       []string
	Env         []string // the names of the variables to pass, whose values are in [Launch.Env]
	Dir         string   // the entry's own "cwd", or "" if it gives none
}

// Stages holds the settings that stand for flags of mcp-filter. All are optional.
type Stages struct {
	Ask       []string // globs of the tools that the user must approve
	Check     string   // a shell command that judges each call
	Pin       string   // the absolute path of the file of pinned definitions
	MaxOutput string   // a size, as written
}

// OAuth holds an entry's settings for signing in, all optional.
type OAuth struct {
	ClientID, ClientSecret, ClientName, ClientMetadataURL string
	AuthMethod, RedirectURL, Scope                        string

	Resource string
	Off      bool // a 401 is only an error

	Grant    string            // "" for the browser, [DeviceCode] or [ClientCredentials]
	Metadata string            // a JSON object, for a dynamic registration
	Params   map[string]string // added to the authorization request
	Timeout  time.Duration     // how long a call waits for a sign-in

	Issuer, TokenEndpoint  string
	BindHost, SuccessURL   string
	NoResource, UseIDToken bool
}

// The grants that an entry can name in "oauthGrant".
const (
	DeviceCode        = "device_code"
	ClientCredentials = "client_credentials"
)
