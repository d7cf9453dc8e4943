package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/transport/remote/oauth"
)

// DefaultConnectTimeout stands for a ConnectTimeout of zero.
const DefaultConnectTimeout = 15 * time.Second

// headerLimit is the size of the headers of a response.
const headerLimit = 256 << 10

// Network holds the settings of connections, to the server and for its sign-in.
// The proxy variables and NODE_EXTRA_CA_CERTS are always heeded.
type Network struct {
	// CAFile holds certificates to trust beside the system's.
	CAFile string
	// CertFile is a client certificate, and KeyFile its key if that is not in the same file.
	CertFile, KeyFile string
	IPv4              bool
	ConnectTimeout    time.Duration
	// HeadersTimeout, if not zero, is the longest wait for a response to begin.
	HeadersTimeout time.Duration
}

// A transport reads the certificates that the environment names only when it may
// need them, since that costs more than all the rest of a start.
type transport struct {
	http.Transport
	trustExtra sync.Once
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "https" || !oauth.IsLoopback(request.URL) {
		t.trustExtra.Do(func() {
			if err := trust(t.TLSClientConfig, os.Getenv("NODE_EXTRA_CA_CERTS")); err != nil {
				diag.Printf("ignoring NODE_EXTRA_CA_CERTS: %v", err)
			}
		})
	}
	// Compression does not pay on loopback. Each caller has made the header for this request alone.
	if !oauth.IsLoopback(request.URL) && request.Header["Accept-Encoding"] == nil {
		request.Header["Accept-Encoding"] = []string{"gzip"}
	}
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		decompress(response)
	}
	return response, err
}

func (n Network) transport() (*transport, error) {
	config, err := n.tlsConfig()
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: cmp.Or(n.ConnectTimeout, DefaultConnectTimeout)}
	return &transport{Transport: http.Transport{
		Proxy: proxyFor,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if n.IPv4 {
				network = "tcp4"
			}
			return dialer.DialContext(ctx, network, address)
		},
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    dialer.Timeout,
		ResponseHeaderTimeout:  n.HeadersTimeout,
		MaxResponseHeaderBytes: headerLimit,
		ForceAttemptHTTP2:      true,
		HTTP2: &http.HTTP2Config{
			// All calls share one connection, which must not die unnoticed.
			SendPingTimeout: time.Minute,
			// The library buffers this much of each answer that we are not yet reading.
			MaxReceiveBufferPerStream: 256 << 10,
		},
		MaxIdleConnsPerHost: busyCalls,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true, // decompress knows more ways than the library
	}}, nil
}

// proxyFor knows more spellings of loopback than the library, such as 0.0.0.0.
// Plain http is allowed to all of them, and must not leave the machine.
func proxyFor(request *http.Request) (*url.URL, error) {
	if oauth.IsLoopback(request.URL) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

func (n Network) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(4)}
	if err := trust(config, n.CAFile); err != nil {
		return nil, err
	}
	if n.CertFile == "" && n.KeyFile != "" {
		return nil, errors.New("-client-key needs -client-cert")
	}
	if n.CertFile == "" {
		return config, nil
	}
	cert, err := textfile.Read(n.CertFile)
	if err != nil {
		return nil, err
	}
	key, err := textfile.Read(cmp.Or(n.KeyFile, n.CertFile))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("the client certificate %s and its key: %w", n.CertFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// trust adds the certificates of a file, if one is named, to the system's.
func trust(config *tls.Config, file string) error {
	if file == "" {
		return nil
	}
	text, err := textfile.Read(file)
	if err == nil && config.RootCAs == nil {
		config.RootCAs, err = x509.SystemCertPool()
	}
	if err == nil && !config.RootCAs.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	return err
}

// unsent is the failure of a request that certainly did not run, and may succeed later.
type unsent struct{ error }

// dropped is the failure of a request whose connection ended with no response.
type dropped struct{ error }

// explain words a failure of the transport, and marks it as unsent or dropped.
// Some errors are not exported, and are known only by their text.
func (s *Server) explain(err error) error {
	where := s.name
	var op string
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		op = failed.Op
	}
	switch {
	case op == "dial", op == "proxyconnect":
		return unsent{fmt.Errorf("cannot reach %s: %w", where, err)}
	case op == "read", op == "write", errors.Is(err, io.EOF),
		strings.Contains(err.Error(), "server closed idle connection"):
		return dropped{fmt.Errorf("no answer from %s, which dropped the connection: %w", where, err)}
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("cannot trust %s: %w; name its authority with -ca-file", where, err)
	case strings.Contains(err.Error(), "timeout awaiting response headers"):
		return fmt.Errorf("no answer from %s in %v; raise -headers-timeout", where, s.config.HeadersTimeout)
	case strings.Contains(err.Error(), "tls: certificate required"):
		return fmt.Errorf("%s wants a client certificate; name one with -client-cert", where)
	}
	return fmt.Errorf("no answer from %s: %w", where, err)
}
