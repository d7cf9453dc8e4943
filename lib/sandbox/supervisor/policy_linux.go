package supervisor

// The Landlock ABIs that brought something we use. Below each, seccomp stands in.
const (
	ABIRefer    = 2 // renaming across folders; before it, always refused
	ABITruncate = 3
	ABIIoctl    = 5
	ABIScopes   = 6 // signals and abstract sockets, in Linux 6.12
	ABISockets  = 9 // sockets that have a path
)

// A Policy says what else confines a command, and so what is left to seccomp.
type Policy struct {
	Namespaces bool // without them, Landlock confines the files
	ABI        int  // of Landlock, or 0
	Net        bool
	Names      bool // ask the supervisor about each new name
}

// LocalSockets reports whether commands may make Unix sockets. They may not where
// they could reach a service of the host, such as Docker, that would act for them.
func (p Policy) LocalSockets() bool {
	if p.Namespaces {
		return !p.Net || p.ABI >= ABIScopes // abstract sockets belong to the network namespace
	}
	return p.ABI >= ABISockets
}

// Notifies reports whether the filter asks the supervisor about some calls.
func (p Policy) Notifies() bool { return p.Names || !p.Namespaces && p.ABI < ABIScopes }
