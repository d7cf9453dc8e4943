package httpd

import (
	"cmp"
	"crypto/tls"
	"os"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/textfile"
)

// LoadTLS returns a configuration that serves the certificate in two PEM files.
// Each new connection gets what the files hold then.
func LoadTLS(certFile, keyFile string) (*tls.Config, error) {
	p := &keyPair{certFile: certFile, keyFile: keyFile}
	if err := p.load(); err != nil {
		return nil, err
	}
	for _, file := range []string{certFile, keyFile} {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
			return &tls.Config{Certificates: []tls.Certificate{*p.certificate}}, nil
		}
	}
	return &tls.Config{GetCertificate: p.get}, nil
}

type keyPair struct {
	certFile, keyFile string

	mu          sync.Mutex
	text        string // of both files, when they were last read
	certificate *tls.Certificate
}

// get keeps the last good pair if the files are not one, as between the writing of the two.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(); err != nil {
		diag.Printf("keeping the last good certificate: %v", err)
	}
	return p.certificate, nil
}

// load reads the files, which costs far less than the handshake that it is for.
func (p *keyPair) load() error {
	cert, certErr := textfile.Read(p.certFile)
	key, keyErr := textfile.Read(p.keyFile)
	text := string(cert) + string(key)
	if p.certificate != nil && text == p.text {
		return nil
	}
	p.text = text
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return cmp.Or(certErr, keyErr, err)
	}
	p.certificate = &pair
	return nil
}
