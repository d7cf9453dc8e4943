package proxy

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxHead is the most bytes in the first line and the headers of a request.
const maxHead = 64 << 10

// A request is the head of a request to a proxy (RFC 9112, sections 3.2.2 and 3.2.3).
type request struct {
	method, version string
	url             *url.URL // for CONNECT, it has only a host and the scheme https
	target          Host
	header          textproto.MIMEHeader
	length          int64 // of the body; -1 if it is chunked
}

// serveHTTP serves one request. A connection is never used for a second one,
// which might be for another host.
func (p *Proxy) serveHTTP(client net.Conn) {
	limited := &io.LimitedReader{R: client, N: maxHead}
	fromClient := bufio.NewReader(limited)
	r, err := readRequest(fromClient)
	if err != nil {
		reject(client, "400 Bad Request", err)
		return
	}
	limited.N = math.MaxInt64

	server, via, err := p.dial(r.url.Scheme, r.target)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		p.report(refusal)
		reject(client, "403 Forbidden", refusal)
		return
	}
	if err != nil {
		reject(client, "502 Bad Gateway", err)
		return
	}
	defer p.own(server)()

	switch {
	case r.method != "CONNECT":
		go r.send(server, fromClient, via)
		relay(client, server)
	case via != nil:
		fromServer := bufio.NewReader(server)
		if err := connect(server, fromServer, r.target, via); err != nil {
			reject(client, "502 Bad Gateway", fmt.Errorf("your proxy %s: %w", via.Host, err))
			return
		}
		fmt.Fprint(client, established)
		tunnel(client, fromClient, server, fromServer)
	default:
		fmt.Fprint(client, established)
		tunnel(client, fromClient, server, server)
	}
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// reject answers with an error. It then reads what the client still sends, for a moment,
// since closing with unread input could reset the connection (RFC 9112, section 9.6).
func reject(client net.Conn, status string, reason error) {
	body := fmt.Sprintf("mcpipe: %v\n", reason)
	const format = "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
	fmt.Fprintf(client, format, status, len(body), body)
	closeWrite(client)
	_ = client.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, client)
}

func readRequest(in *bufio.Reader) (*request, error) {
	line, header, err := readHead(in)
	if err != nil {
		return nil, fmt.Errorf("want an HTTP request with a head of at most %d KiB", maxHead>>10)
	}
	words := strings.Fields(line)
	if len(words) != 3 || words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0" {
		return nil, errors.New("want an HTTP/1 request")
	}
	r := &request{method: words[0], version: words[2], header: header}
	address, scheme, port := words[1], "http", "80"
	if r.method == "CONNECT" {
		address, scheme, port = "https://"+address, "https", "443"
	}
	r.url, err = url.Parse(address)
	if err != nil || r.url.Scheme != scheme {
		return nil, errors.New("this is a proxy: want an http:// address, or CONNECT for any other")
	}
	r.target, err = ParseHost(net.JoinHostPort(r.url.Hostname(), cmp.Or(r.url.Port(), port)))
	if err != nil || r.target.isWildcard() {
		return nil, errors.New("the request names no valid host")
	}
	r.length, err = bodyLength(header)
	if r.length < 0 && r.version == "HTTP/1.0" {
		return nil, errors.New("HTTP/1.0 has no chunks")
	}
	return r, err
}

func readHead(in *bufio.Reader) (firstLine string, header textproto.MIMEHeader, err error) {
	lines := textproto.NewReader(in)
	firstLine, err = lines.ReadLine()
	if err != nil {
		return "", nil, err
	}
	header, err = lines.ReadMIMEHeader()
	return firstLine, header, err
}

// bodyLength refuses any request whose end the user's proxy might see elsewhere than we do.
// What lay between would be a request that we never checked (RFC 9112, sections 6.3 and 11.2).
func bodyLength(header textproto.MIMEHeader) (int64, error) {
	for name := range header {
		if strings.Contains(name, " ") {
			return 0, errors.New("a header's name has a space")
		}
	}
	lengths, codings := header["Content-Length"], header["Transfer-Encoding"]
	switch {
	case len(lengths)+len(codings) == 0:
		return 0, nil
	case len(lengths) == 0 && strings.EqualFold(strings.Join(codings, ","), "chunked"):
		return -1, nil
	}
	length, err := strconv.ParseUint(strings.Join(lengths, ","), 10, 63)
	if err != nil || len(codings) > 0 {
		return 0, errors.New("the length of the request's body is ambiguous")
	}
	return int64(length), nil
}

// send passes r on, and drops whatever else the client sends until it hangs up.
func (r *request) send(server net.Conn, fromClient *bufio.Reader, via *url.URL) {
	fmt.Fprint(server, r.head(via))
	if r.copyBody(server, fromClient) != nil {
		closeWrite(server) // it may have answered without reading the body
	}
	_, _ = io.Copy(io.Discard, fromClient)
	closeWrite(server)
}

// head returns r as it is sent on: to its host, or if via is not nil to that proxy.
func (r *request) head(via *url.URL) string {
	address := r.url.RequestURI()
	if via != nil {
		address = "http://" + r.url.Host + address
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s %s\r\nHost: %s\r\n", r.method, address, r.version, r.url.Host)
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		switch name {
		case "Host", "Connection", "Keep-Alive", "Upgrade", "Proxy-Connection", "Proxy-Authorization":
			continue // RFC 9110, section 7.6.1
		}
		for _, value := range r.header[name] {
			fmt.Fprintf(&b, "%s: %s\r\n", name, value)
		}
	}
	return b.String() + authorization(via) + "Connection: close\r\n\r\n"
}

// copyBody sends r's body on, and nothing after it. Chunks are framed anew, without trailers.
func (r *request) copyBody(to io.Writer, from *bufio.Reader) error {
	if r.length >= 0 {
		_, err := io.CopyN(to, from, r.length)
		return err
	}
	for {
		line, err := from.ReadSlice('\n')
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(string(line), ";")
		size, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 63)
		if err != nil {
			return err
		}
		fmt.Fprintf(to, "%x\r\n", size)
		if _, err := io.CopyN(to, from, int64(size)); err != nil {
			return err
		}
		fmt.Fprint(to, "\r\n")
		if size == 0 {
			return nil
		}
		if _, err := from.ReadSlice('\n'); err != nil {
			return err
		}
	}
}

// connect asks a proxy for a tunnel to target. Via has the credentials for it, or is nil.
func connect(server io.Writer, fromServer *bufio.Reader, target Host, via *url.URL) error {
	fmt.Fprintf(server, "CONNECT %[1]s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, authorization(via))
	line, _, err := readHead(fromServer)
	if err != nil {
		return fmt.Errorf("no answer: %w", err)
	}
	if _, status, _ := strings.Cut(line, " "); !strings.HasPrefix(status, "2") {
		return fmt.Errorf("it answered %q", status)
	}
	return nil
}

// authorization returns the header line that signs in to the user's proxy, if that needs one.
func authorization(via *url.URL) string {
	if via == nil || via.User == nil {
		return ""
	}
	password, _ := via.User.Password()
	credentials := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
	return "Proxy-Authorization: Basic " + credentials + "\r\n"
}
