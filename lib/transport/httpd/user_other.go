//go:build !linux

package httpd

import "net"

// checkUser admits all: only Linux says whose the other end of a connection is.
func checkUser(net.Conn) error { return nil }
