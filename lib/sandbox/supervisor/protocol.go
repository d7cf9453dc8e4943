// Package supervisor starts and ends the commands of one sandbox on Linux.
//
// The supervisor is this program executed again, once for each sandbox. With
// namespaces it is their first process, and it builds the tree of mounts into
// which commands are confined. It adopts every orphan, so that nothing outlives
// its command. When its socket closes it kills all that is left, and exits.
//
// It decides nothing: package sandbox says what to mount and what to run. Start
// reading at the messages in this file, then client_linux.go and serve_linux.go.
package supervisor

import (
	"net/netip"

	"mcpipe/lib/sandbox/guard"
)

// Setup is the first message. It holds for the supervisor's whole life.
type Setup struct {
	// Stage is an empty folder on which to build the mounts. If it is empty
	// itself, there are no namespaces.
	Stage     string
	Net       bool             // share the host's network
	Listen    []netip.AddrPort // where to listen in the sandbox's own network
	Filter    []byte           // a seccomp program for the supervisor and all commands
	Limits    Limits
	Disks     []string // folders on the disks that commands must not fill
	HasIDMap  bool     // a user namespace for Public mounts comes with the message
	CloseProc bool     // under Landlock, /proc is closed but for each command's own folder
}

// Limits bound one command with all that it starts. Zero means no limit.
type Limits struct {
	CPUSeconds   int
	MemoryMB     int
	MaxProcesses int
}

// A Mount is what commands see at one path.
type Mount struct {
	Path   string
	Kind   MountKind
	Source string // what Kind says, or empty for the host's own file at Path
}

// A MountKind says how a path is shown.
type MountKind int

// The kinds of mount.
const (
	ReadOnly MountKind = iota
	Writable
	Device
	Public // read-only, and root may read only what every user may
	Hidden // a file that cannot be opened, or a folder that cannot be listed
	Empty  // a read-only folder with nothing but the mounts beneath it
	Link   // a symbolic link to Source
	Pinned // as it is, but it cannot be renamed or removed
	// An overlay shows the host's folder, and keeps changes in the folder Source.
	// Where the system refuses one, the first kind shows the host's folder alone,
	// and the second the changes alone.
	OverlayOrReadOnly
	OverlayOrOwn
	Proc
	Terminals
	Memory
)

// A View is all that changes in the life of a sandbox.
type View struct {
	Mounts   []Mount        // a folder comes before what is in it
	Writable []string       // the user's folders that commands can change
	Reserved []string       // paths in those that must not be made
	Before   guard.Snapshot // for the check after a Checked job
}

// A Job is one command.
type Job struct {
	Argv, Env []string // with no Argv it is a trial, which takes every step but the last
	Dir       string
	Terminal  bool     // its standard output is its controlling terminal
	ReadOnly  []string // folders that are read-only for it alone
	Filter    []byte   // a seccomp program for it alone
	Notify    bool     // Filter asks the supervisor about some calls
	// Checked says that the client will look for planted files when the job has
	// ended. If the client is killed first, the supervisor does.
	Checked bool
}

// Exit tells how a job ended.
type Exit struct {
	Code  int    // as a shell gives it: 128+N after signal N
	Limit string // the limit that stopped it, in words, if one did
}

// A request has just one of Setup, View, Job and Signal.
type request struct {
	ID     uint64
	Setup  *Setup
	View   *View
	Job    *Job
	Files  [4]bool // which of a job's three streams and its Landlock ruleset come with it
	Signal int     // for the job of this ID
}

// A reply answers each request but a signal. A job gets a second one, with Exit.
type reply struct {
	ID    uint64
	Error string
	Exit  *Exit
}

// UpperFolder holds an overlay's own files, within the Source of its Mount.
const UpperFolder = "upper"
