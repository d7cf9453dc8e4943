package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/dns/dnsmessage"
)

func TestParseHost(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.": "example.com", "  a.test:8443  ": "a.test:8443", "*.a.test": "*.a.test", "bücher.test": "xn--bcher-kva.test",
		"::1": "::1", "[::1]:5432": "[::1]:5432", "[::ffff:127.0.0.1]": "127.0.0.1", "localhost:5432": "localhost:5432",
		"": "", "*": "", "a.*.test": "", "*a.test": "", "a.test:0": "", "a.test:70000": "", "a.test:": "", "a.test,b.test": "",
		"a.test/path": "", "127.1": "", "0x7f000001": "", "a..test": "", "https://a.test/": "",
	} {
		h, err := ParseHost(text)
		if h.String() != want || (err != nil) != (want == "") {
			t.Errorf("ParseHost(%q) = %q, %v; want %q", text, h, err, want)
		}
	}
	_, err := ParseHosts([]string{"https://me:secret@a.test/x"})
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.HasSuffix(err.Error(), "as in a.test") {
		t.Errorf("a URL gives %v", err)
	}
}

func TestIsPublic(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.2": false, "0.0.0.0": false, "10.0.0.1": false, "172.16.0.1": false, "192.168.0.1": false, "169.254.1.1": false,
		"100.64.0.1": false, "::1": false, "::": false, "fe80::1": false, "fd00::1": false, "::ffff:100.64.0.1": false,
		"192.0.2.1": true, "2001:db8::1": true,
	} {
		if got := isPublic(netip.MustParseAddr(text)); got != want {
			t.Errorf("isPublic(%s) = %v", text, got)
		}
	}
}

// loopbackResolver gives every name the address 127.0.0.1, and uses no socket.
func loopbackResolver() *net.Resolver {
	answer := func(conn net.Conn) {
		defer conn.Close()
		var size uint16
		_ = binary.Read(conn, binary.BigEndian, &size)
		query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
		var m dnsmessage.Message
		if m.Unpack(query) != nil {
			return
		}
		m.Response, m.Authoritative = true, true
		if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: loopback.As4()}}}
		}
		reply, _ := m.Pack()
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go answer(theirs)
		return ours, nil
	}}
}

// A fixture is a running proxy.
type fixture struct {
	*Proxy
	at       string
	refusals chan Refusal
}

func start(t *testing.T, upstream string, hosts ...string) fixture {
	t.Helper()
	for _, name := range strings.Fields("HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY") {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	t.Setenv("ALL_PROXY", upstream)
	parsed, err := ParseHosts(hosts)
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{refusals: make(chan Refusal, 10)}
	f.Proxy, err = New(parsed, func(r Refusal) { f.refusals <- r })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	f.resolver = loopbackResolver()
	l := listen(t)
	f.Serve(l)
	f.at = l.Addr().String()
	return f
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// post sends a chunked body with Go's own client, and returns the reply or the error.
func (f fixture) post(origin *httptest.Server, address string) string {
	transport := origin.Client().Transport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: f.at})
	reply, err := (&http.Client{Transport: transport}).Post(address, "text/plain", io.MultiReader(strings.NewReader("body")))
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "got %s %s", r.RequestURI, body)
}

func TestAllowList(t *testing.T) {
	plain, secure := httptest.NewServer(http.HandlerFunc(echo)), httptest.NewTLSServer(http.HandlerFunc(echo))
	defer plain.Close()
	defer secure.Close()
	for _, origin := range []*httptest.Server{plain, secure} {
		u, _ := url.Parse(origin.URL)
		port := ":" + u.Port()
		refused := "refused host example.com" + port
		for _, c := range []struct {
			hosts   []string
			refusal string
		}{
			{[]string{"example.com" + port}, ""},
			{[]string{"*.com" + port, "127.0.0.1" + port}, ""},
			{[]string{"*.com" + port}, refused + " (its address is private); -host example.com" + port + " allows it"},
			{[]string{"example.com"}, refused + "; -host"},
			{[]string{"*.example.com" + port, "ample.com" + port, "127.0.0.1" + port}, refused + "; -host"},
		} {
			f := start(t, "", c.hosts...)
			got := f.post(origin, u.Scheme+"://example.com"+port+"/a%2Fb?c")
			if (got == "got /a%2Fb?c body") != (c.refusal == "") || (len(f.refusals) == 0) != (c.refusal == "") {
				t.Fatalf("%s under %q: %s", u.Scheme, c.hosts, got)
			}
			if c.refusal == "" {
				continue
			}
			if r := <-f.refusals; !strings.HasPrefix(r.Error(), c.refusal) {
				t.Errorf("under %q: got %v, want %s", c.hosts, r, c.refusal)
			}
		}
	}
}

// exchange sends text, ends the input, and returns all that comes back.
func exchange(t *testing.T, address, text string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, text)
	closeWrite(conn)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

// mirror serves connections that get greeting at once, and their own bytes back at the end.
func mirror(t *testing.T, greeting string) net.Listener {
	l := listen(t)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			fmt.Fprint(conn, greeting)
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
			conn.Close()
		}
	}()
	return l
}

func TestForwardedPort(t *testing.T) {
	database := mirror(t, "hello ").Addr().String()
	f := start(t, "", database, "a.test")
	want := []netip.AddrPort{netip.AddrPortFrom(loopback, firstPort), netip.MustParseAddrPort(database)}
	if got := f.Addresses(); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("addresses %v, want %v", got, want)
	}
	// With no namespace, the listener inside needs a port of its own.
	inside := listen(t)
	f.forwarded[netip.MustParseAddrPort(inside.Addr().String())] = f.forwarded[want[1]]
	f.Serve(inside)
	if got := exchange(t, inside.Addr().String(), "query"); got != "hello query" {
		t.Errorf("got %q", got)
	}
}

func TestUsersProxyGetsOnlyWhatWasChecked(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n\r\n"
	const signIn = "Proxy-Authorization: Basic bWU6cHc=\r\n"
	const second = "GET http://other.test/ HTTP/1.1\r\n\r\n"
	const post = "POST http://a.test/ HTTP/1.1\r\n"
	f := start(t, "http://me:pw@"+mirror(t, ok).Addr().String(), "a.test", "*.b.test")
	for sent, want := range map[string]string{
		"CONNECT a.test:443 HTTP/1.1\r\n\r\nearly": established + "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n" + signIn + "\r\nearly",
		post + "Host: other.test\r\nContent-Length: 2\r\n\r\nhi" + second: ok + post +
			"Host: a.test\r\nContent-Length: 2\r\n" + signIn + "Connection: close\r\n\r\nhi",
		post + "Transfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\n\r\n" + second: ok + post +
			"Host: a.test\r\nTransfer-Encoding: chunked\r\n" + signIn + "Connection: close\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
	} {
		if diff := cmp.Diff(want, exchange(t, f.at, sent)); diff != "" {
			t.Errorf("%q: %s", sent, diff)
		}
	}
	for sent, status := range map[string]string{
		second:                                  "403",
		"CONNECT x.b.test:443 HTTP/1.1\r\n\r\n": "403", // its address is private
		post + "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n": "400",
		post + "Content-Length: 9\r\nContent-Length: 0\r\n\r\n":          "400",
		post + "Transfer-Encoding : chunked\r\n\r\n":                     "400",
		post + "A: " + strings.Repeat("a", maxHead) + "\r\n\r\n":         "400",
		"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n":                         "400",
	} {
		if got := exchange(t, f.at, sent); !strings.HasPrefix(got, "HTTP/1.1 "+status) {
			t.Errorf("%.80q gives %q, want %s", sent, got, status)
		}
	}
}

// FuzzRequest checks that Go's own server reads what we pass on as a request for the host that we checked.
func FuzzRequest(f *testing.F) {
	f.Add("POST http://u@A.test:80/x?y HTTP/1.1\r\nContent-Length: 2\r\nA: b\r\n c\r\n\r\nhi")
	f.Add("GET http://[::1]:8/ HTTP/1.0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := readRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil || r.method == "CONNECT" {
			return
		}
		theirs, err := http.ReadRequest(bufio.NewReader(strings.NewReader(r.head(&url.URL{}))))
		if err != nil {
			return
		}
		host, _ := ParseHost(theirs.URL.Hostname())
		if host.Name != r.target.Name || theirs.ContentLength != r.length {
			t.Errorf("we see %s and %d bytes, but they see %s and %d", r.target, r.length, host, theirs.ContentLength)
		}
	})
}
