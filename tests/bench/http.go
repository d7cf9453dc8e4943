package main

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	sections["sessions"] = func() {
		row("mcp-http", "number", "µs each", "KB each", "calls/s beside them")
		for _, n := range []int{100, 1000} {
			g := startGateway(false, "-max-sessions", strconv.Itoa(n+1), "--", "yardstick", "server")
			session := g.session()
			g.hold("sessions", n, func() { g.session() }, func() { g.call(echoCall, session...) })
		}
		for _, n := range []int{1000, 10000} {
			g := startGateway(false, "--", "yardstick", "server")
			g.call(statelessEcho, statelessHeaders...)
			g.hold("open streams", n, g.listen, func() { g.call(statelessEcho, statelessHeaders...) })
		}
	}
	sections["tls"] = func() {
		row("mcp-http", "calls/s", "ratio", "8 MiB", "ratio")
		var plainRate float64
		var plainTime time.Duration
		for _, c := range []struct {
			name       string
			tls, http2 bool
		}{{"plain", false, false}, {"TLS", true, false}, {"TLS, HTTP/2", true, true}} {
			g := startGateway(c.tls, "--", "yardstick", "server")
			g.transport.Protocols.SetHTTP2(c.http2)
			session := g.session()
			rate := median(3, func() float64 { return callRate(func() { g.call(echoCall, session...) }) })
			big := timed(5, func() { g.call(blobCall, session...) })
			g.stop()
			if !c.tls {
				plainRate, plainTime = rate, big
			}
			row(c.name, rate, rate/plainRate, big, float64(big)/float64(plainTime))
		}
	}
}

const (
	statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	// Each call of a session needs an id of its own, for which ID stands.
	echoCall      = `{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{"name":"echo","arguments":{"text":"x"}}}`
	blobCall      = `{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{"name":"blob","arguments":{"bytes":8388608}}}`
	statelessEcho = `{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{"name":"echo","arguments":{"text":"x"},` + statelessMeta + `}}`
)

var statelessHeaders = []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "echo"}

// A gateway is a running mcp-http and a client for it.
type gateway struct {
	cmd       *exec.Cmd
	url       string
	transport *http.Transport
	ids       atomic.Int64
}

func startGateway(tls bool, args ...string) *gateway {
	g := &gateway{transport: &http.Transport{MaxIdleConnsPerHost: 64, Protocols: new(http.Protocols)}}
	g.transport.Protocols.SetHTTP1(true)
	if tls {
		lender := httptest.NewTLSServer(nil) // of a certificate for loopback
		lender.Close()
		g.transport.TLSClientConfig = lender.Client().Transport.(*http.Transport).TLSClientConfig
		both := write("site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))+
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))})))
		args = append([]string{"-tls-cert", both, "-tls-key", both}, args...)
	}
	g.cmd = exec.Command("mcp-http", append([]string{"-addr", "0"}, args...)...)
	stderr := must(g.cmd.StderrPipe())
	check(g.cmd.Start())
	must(fmt.Fscanf(stderr, "mcp-http: listening on %s", &g.url))
	return g
}

func (g *gateway) stop() {
	check(g.cmd.Process.Signal(syscall.SIGTERM))
	check(g.cmd.Wait())
}

func (g *gateway) post(body string, headers ...string) *http.Response {
	body = strings.Replace(body, "ID", strconv.FormatInt(g.ids.Add(1), 10), 1)
	r := must(http.NewRequest(http.MethodPost, g.url, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return must(g.transport.RoundTrip(r))
}

// call makes a request that must succeed.
func (g *gateway) call(body string, headers ...string) http.Header {
	response := g.post(body, headers...)
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); !bytes.Contains(answer, []byte(`"result"`)) {
		check(fmt.Errorf("mcp-http answered %.200s", answer))
	}
	return response.Header
}

// session opens one, and returns its header.
func (g *gateway) session(headers ...string) []string {
	const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`
	return []string{"Mcp-Session-Id", g.call(initialize, headers...).Get("Mcp-Session-Id")}
}

// listen opens a stream, which lasts as long as mcp-http.
func (g *gateway) listen() {
	response := g.post(`{"jsonrpc":"2.0","id":ID,"method":"subscriptions/listen","params":{"notifications":{},`+statelessMeta+`}}`,
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen")
	if line := must(bufio.NewReader(response.Body).ReadString('\n')); !strings.HasPrefix(line, "event:") {
		check(fmt.Errorf("mcp-http answered %.200s", line))
	}
}

// hold prints what each of n things costs mcp-http, and the rate of calls while all are open. It then stops g.
func (g *gateway) hold(what string, n int, open, call func()) {
	defer g.stop()
	before, start := g.residentKB(), time.Now()
	for range n {
		open()
	}
	row(what, n, time.Since(start).Seconds()*1e6/float64(n), (g.residentKB()-before)/float64(n), callRate(call))
}

// callRate returns the calls a second of 32 callers.
func callRate(call func()) float64 {
	var (
		callers sync.WaitGroup
		calls   atomic.Int64
	)
	start := time.Now()
	for range 32 {
		callers.Go(func() {
			for ; time.Since(start) < 500*time.Millisecond; calls.Add(1) {
				call()
			}
		})
	}
	callers.Wait()
	return float64(calls.Load()) / time.Since(start).Seconds()
}
