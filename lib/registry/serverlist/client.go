package serverlist

import (
	"fmt"
	"slices"

	"mcpipe/lib/clients"
)

// ClientVariable holds the name of the client whose entry started the registry.
// It stands in for a clientInfo that we do not know.
const ClientVariable = "MCPIPE_CLIENT"

// For returns the list as one client should see it, given the name in its
// clientInfo. The servers that the client starts by itself are skipped, with
// [ErrClientHasIt]. [List.Current] keeps the choice.
func (l *List) For(infoName string) *List {
	if l.seen == nil {
		return l
	}
	reader := clients.Identify(infoName)
	if reader == nil {
		name, _ := l.host.Env(ClientVariable)
		reader, _ = clients.Lookup(name)
	}
	if reader == nil || reader == l.reader || reader.Name == clients.Registry {
		return l
	}
	chosen := *l
	chosen.reader = reader
	if reader.Inherits == clients.InheritNonSecret { // Gemini CLI passes a variable that is not set as empty
		chosen.host.Env = func(name string) (string, bool) {
			value, _ := l.host.Env(name)
			return value, value != ""
		}
	}
	next, _ := reread(&chosen) // the error is in Broken too
	return next
}

// fitToReader skips the servers that the client has already. It holds the others to the
// rules that the client has for servers of their names, which may differ in each project.
func (l *loader) fitToReader() {
	if l.reader == nil {
		return
	}
	permissions := l.permissionsOf(l.reader)
	byName, identities := map[string]*origin{}, map[string]bool{}
	for _, file := range l.reader.Files(l.host) {
		doc := l.open(file)
		if doc == nil || len(l.reader.Rejects(doc)) > 0 {
			continue
		}
		for _, e := range file.EntriesIn(doc) {
			if byName[e.Name] != nil {
				continue
			}
			e.Disabled = e.Disabled || e.Err != nil || permissions.switchedOff(e.Name, file.Scope)
			own := l.newReader(file, e).origin
			byName[e.Name] = own
			if !e.Disabled {
				identities[l.identity(own)] = true
			}
		}
	}
	for i := range l.Servers {
		s := &l.Servers[i]
		switch own := byName[s.Name]; {
		case onPurpose(s.Skip):
		case own != nil && !own.entry.Disabled && sameProgram(own, s.origin), identities[l.identity(s.origin)]:
			s.Skip = ErrClientHasIt
		case own == nil && slices.Contains(permissions.off, s.Name): // it was switched off before it moved here
			s.Skip = fmt.Errorf("%w in %s", ErrDisabled, l.reader.Title)
		case s.Skip == nil:
			permissions.apply(s, true)
		}
	}
}

// sameProgram reports whether two entries have the same command line, or the same URL.
func sameProgram(a, b *origin) bool {
	words := func(e clients.Entry) []clients.Text { return append([]clients.Text{e.URL, e.Command}, e.Args...) }
	samePart := func(a, b clients.Part) bool { return a.Var == b.Var && (a.Var != "" || a.Raw == b.Raw) }
	return slices.EqualFunc(words(a.entry), words(b.entry), func(a, b clients.Text) bool {
		return slices.EqualFunc(a, b, samePart)
	})
}
