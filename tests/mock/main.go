// Mock is a stdio server for tests. It shares no code with the programs, speaks
// one era strictly, and misbehaves on request. tools.go lists what it can do.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

var (
	modern   = flag.Bool("modern", false, "speak only 2026-07-28, not only the revisions before it")
	silent   = flag.Bool("silent", false, "leave unknown methods unanswered")
	touchy   = flag.Bool("touchy", false, "exit at an unknown method, after refusing it unless -silent")
	stubborn = flag.Bool("stubborn", false, "ignore the end of input and TERM")
	pageSize = flag.Int("page", 1000, "tools on a page")
	fillers  = flag.Int("tools", 0, "more tools to list")
	record   = flag.String("record", "", "append each line received to this file")
	pidFile  = flag.String("pid", "", "append the process id to this file")
)

const ns = `params._meta.io\.modelcontextprotocol/`

// state is guarded by its mutex, which is held while a message is handled.
var state = struct {
	sync.Mutex
	hello      gjson.Result                  // the initialize request
	level      string                        // of logging/setLevel
	subscribed map[string]bool               // resources, in the old era
	listens    map[string]gjson.Result       // by id, in the new
	questions  map[string]func(gjson.Result) // what to do with each answer, by id
	asked      int
	held       []gjson.Result // calls of "hold"
	cancelled  []string       // ids
	counter    int
}{subscribed: map[string]bool{}, listens: map[string]gjson.Result{}, questions: map[string]func(gjson.Result){}}

func main() {
	flag.Parse()
	if *stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	appendLine(*pidFile, strconv.Itoa(os.Getpid()))
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			break
		}
		appendLine(*record, line[:len(line)-1])
		state.Lock()
		handle(gjson.Parse(line))
		state.Unlock()
	}
	if *stubborn {
		time.Sleep(10 * time.Minute)
	}
}

func appendLine(path, line string) {
	if path == "" {
		return
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	fmt.Fprintln(f, line)
}

func handle(m gjson.Result) {
	id, method := m.Get("id").Raw, m.Get("method").Str
	switch {
	case method == "notifications/cancelled":
		state.cancelled = append(state.cancelled, m.Get("params.requestId").Raw)
		delete(state.listens, m.Get("params.requestId").Raw)
	case id == "":
	case method == "":
		if then := state.questions[id]; then != nil {
			then(m)
		}
	case *modern && method == "initialize":
		fail(m, -32022, "unsupported protocol version", `,"data":{"supported":["2026-07-28"],"requested":`+m.Get("params.protocolVersion").Raw+`}`)
	case *modern && (m.Get(ns+"protocolVersion").Str != "2026-07-28" || !m.Get(ns+"clientCapabilities").IsObject()):
		fail(m, -32602, "_meta is missing", "")
	case answerAsDefined(m):
	case *modern && modernMethods[method] != nil:
		modernMethods[method](m)
	case !*modern && oldMethods[method] != nil:
		oldMethods[method](m)
	case methods[method] == nil:
		if !*silent {
			fail(m, -32601, "method not found", "")
		}
		if *touchy {
			log.Fatal("mock: unknown method ", method)
		}
	case !*modern && !state.hello.Exists():
		fail(m, -32600, "not initialized", "")
	default:
		methods[method](m)
	}
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

// reply answers m with a result of these members.
func reply(m gjson.Result, members string) {
	if *modern {
		members = `"resultType":"complete","ttlMs":0,"cacheScope":"private",` + members
	}
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{%s}}`+"\n", m.Get("id").Raw, members)
}

func fail(m gjson.Result, code int, message, more string) {
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s%s}}`+"\n", m.Get("id").Raw, code, quote(message), more)
}

func notify(method, members string) {
	fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/%s","params":{%s}}`+"\n", method, members)
}
