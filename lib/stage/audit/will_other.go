//go:build !unix

package audit

// Here a call that is running when we are killed leaves no line.
type will struct{}

func newWill(string) (*will, error) { return &will{}, nil }

func (*will) add(string) (strike func(), err error) { return func() {}, nil }

func (*will) close() {}
