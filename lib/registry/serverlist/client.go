package serverlist

import "mcpipe/lib/clients"

// For returns the list as one client should see it, given the name in its
// clientInfo. The servers that the client starts by itself are skipped, with
// [ErrClientHasIt]. [List.Current] keeps the choice.
func (l *List) For(infoName string) *List {
	reader := clients.Identify(infoName)
	if reader == nil || l.seen == nil {
		return l
	}
	chosen := *l
	chosen.reader = reader
	next, _ := reread(&chosen) // the error is in Broken too
	return next
}
