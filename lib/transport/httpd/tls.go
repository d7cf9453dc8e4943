package httpd

import (
	"cmp"
	"crypto/tls"

	"mcpipe/lib/internal/textfile"
)

// ReadKeyPair reads a certificate and its private key from PEM files.
func ReadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	pair, err := tls.X509KeyPair(cert, key)
	return pair, cmp.Or(certErr, keyErr, err)
}
