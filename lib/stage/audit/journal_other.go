//go:build !unix

package audit

// Here a call that is running when we are killed leaves no line.
type journal struct{}

func newJournal(string) (*journal, error) { return &journal{}, nil }

func (*journal) add(string) (remove func(), err error) { return func() {}, nil }

func (*journal) close() {}
