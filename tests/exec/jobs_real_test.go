//go:build real && unix

package exec_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

// A job is a call, and the shell command whose output it must equal.
type job struct{ tool, arguments, shell string }

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := harness.Command(t, "sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return string(out)
}

func runJobs(t *testing.T, dir string, args []string, jobs ...job) {
	t.Helper()
	s := serve(t, dir, args...)
	for _, j := range jobs {
		result, want := call(s, j.tool, j.arguments), sh(t, dir, j.shell)
		got := result.Get("structuredContent.stdout").String()
		if data := result.Get("content.0.[data,resource.blob].0"); data.Exists() {
			decoded, err := base64.StdEncoding.DecodeString(data.String())
			harness.Check(t, err)
			got = string(decoded)
		}
		if want == "" || got != want || result.Get("isError").Bool() {
			t.Errorf("%s\nwant %.300q\n got %.900s", j.shell, want, result.Raw)
		}
	}
}

func project(t *testing.T) string {
	return folder(t,
		"people.json", `[{"name":"Ada","age":36},{"name":"Böb","age":41},{"name":"Cy","age":29}]`,
		"names.jq", `map(.name)`,
		"scores.csv", "cy,29\nada,136\nbob,41\n",
		"src/main.go", "package main\n\n// TODO: start\nfunc main() {}\n",
		"src/deep/util.go", "package deep\n\n// todo: -v means more\nfunc Util() {}\n",
		"README.md", "# Title\n\nTODO: write\n",
	)
}

func TestRealJq(t *testing.T) {
	runJobs(t, project(t), []string{"jq"},
		job{"jq", `{"filter":".[].name","file":["people.json"],"raw_output":true}`, `jq -r '.[].name' people.json`},
		job{"jq", `{"filter":"add","slurp":true,"stdin":"1 2 3"}`, `echo 1 2 3 | jq -s add`},
		job{"jq", `{"filter":".[] | select(.name == $n or .age > $a)","arg":[["n","Cy"]],"argjson":[["a","40"]],"compact_output":true,"file":["people.json"]}`,
			`jq -c --arg n Cy --argjson a 40 '.[] | select(.name == $n or .age > $a)' people.json`},
		job{"jq", `{"filter":".[1]","sort_keys":true,"indent":1,"ascii_output":true,"file":["people.json"]}`, `jq -Sa --indent 1 '.[1]' people.json`},
		job{"jq", `{"filter":"split(\",\")[0]","raw_input":true,"file":["scores.csv"]}`, `jq -R 'split(",")[0]' scores.csv`},
		job{"jq", `{"filter":"[$a,$b]","null_input":true,"arg":[["a","-1"],["b","- x"]]}`, `jq -n --arg a -1 --arg b '- x' '[$a,$b]'`},
	)
}

func TestRealRg(t *testing.T) {
	runJobs(t, project(t), []string{"rg"},
		job{"rg", `{"pattern":"TODO","sort":"path","line_number":true}`, `rg -n --sort path TODO`},
		job{"rg", `{"pattern":"todo","ignore_case":true,"glob":["*.go","!main.go"],"path":["src"]}`, `rg -i -g '*.go' -g '!main.go' todo src`},
		job{"rg", `{"regexp":["-v"],"context":1,"path":["src/deep/util.go"]}`, `rg -C1 -e -v src/deep/util.go`},
		job{"rg", `{"files":true,"type":["go"],"sort":"path"}`, `rg --files -t go --sort path`},
		job{"rg", `{"pattern":"(\\w+),(\\d+)","replace":"$2 $1","stdin":"a,1\nb,2\n"}`, `printf 'a,1\nb,2\n' | rg '(\w+),(\d+)' -r '$2 $1'`},
		job{"rg", `{"pattern":"func","count":true,"cwd":"src/deep"}`, `cd src/deep; rg -c func`},
	)
}

func repository(t *testing.T) string {
	dir := project(t)
	sh(t, dir, `git init -qb main; git config user.name Ada; git config user.email ada@example.com
		git add src; git commit -qm first; git add .; git commit -qm second --author 'Bob <bob@example.com>'
		git remote add origin https://example.com/r.git; echo more >>README.md; echo new >untracked`)
	return dir
}

func TestRealGit(t *testing.T) {
	runJobs(t, repository(t), []string{"git", "git remote", "git blame"},
		job{"git_log", `{"oneline":true,"max_count":1,"author":"Ada","since":"2001-01-01"}`, `git log --oneline -n1 --author=Ada --since=2001-01-01`},
		job{"git_log", `{"format":"%an %s","stat":"","revision_range":"main","path":["src"]}`, `git log --format='%an %s' --stat main -- src`},
		job{"git_diff", `{"unified":0,"path":["README.md"]}`, `git diff -U0 -- README.md`},
		job{"git_status", `{"short":true,"branch":true,"cwd":"src"}`, `cd src; git status -sb`},
		job{"git_show", `{"object":["HEAD~1:src/main.go"]}`, `git show HEAD~1:src/main.go`},
		job{"git_grep", `{"pattern":"todo","ignore_case":true,"git_options":["C=src"]}`, `git -C src grep -i todo`},
		job{"git_branch", `{}`, `git branch`},
		job{"git_remote_get_url", `{"name":"origin"}`, `git remote get-url origin`},
		job{"git_blame", `{"L":"1,2","file":"src/main.go"}`, `git blame -L1,2 src/main.go`},
	)
}

func TestRealCurl(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/there", http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.URL, r.Header["X-A"], r.Header["X-B"], r.Header["Authorization"], string(body))
	}))
	defer server.Close()
	var jobs []job
	for _, j := range [][2]string{
		{`"url":"URL/a?b=c"`, `'URL/a?b=c'`},
		{`"url":"URL","request":"PUT","header":["X-A: 1","X-B: 2"],"data":"-x=1"`, `-X PUT -H 'X-A: 1' -H 'X-B: 2' -d -x=1 URL`},
		{`"url":"URL/moved","location":true,"write_out":"%{http_code}"`, `-L -w '%{http_code}' URL/moved`},
		{`"url":"URL","data_binary":"@-","stdin":"body","user":"a:b"`, `-u a:b --data-binary body URL`},
		{`"url":"URL","get":true,"data_urlencode":["q=a b"],"max_time":30`, `-G --data-urlencode 'q=a b' -m 30 URL`},
		{`"url":"URL/","upload_file":"scores.csv"`, `-T scores.csv URL/`},
	} {
		jobs = append(jobs, job{"curl", `{"silent":true,` + strings.ReplaceAll(j[0], "URL", server.URL) + `}`, "curl -s " + strings.ReplaceAll(j[1], "URL", server.URL)})
	}
	dir := project(t)
	runJobs(t, dir, []string{"-net", "curl"}, jobs...)
	harness.WantIn(t, call(serve(t, dir, "curl"), "curl", `{"url":"`+server.URL+`"}`).Get("structuredContent.hint").String(), "-host")
}

func TestRealFfmpeg(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `ffmpeg -f lavfi -i sine=440:d=1 a.wav; ffmpeg -f lavfi -i sine=880:d=1 b.wav; ffmpeg -f lavfi -i testsrc=d=1:s=64x48 -c:v ffv1 v.mkv`)
	runJobs(t, dir, []string{"ffmpeg"},
		job{"ffmpeg", `{"i":["a.wav"],"ar":8000,"ac":2,"f":"md5","outfile":["-"]}`, `ffmpeg -i a.wav -ar 8000 -ac 2 -f md5 -`},
		job{"ffmpeg", `{"i":["a.wav"],"i_options":[["ss=0.5"]],"t":"0.25","f":"wav","outfile":["-"]}`, `ffmpeg -ss 0.5 -i a.wav -t 0.25 -f wav -`},
		job{"ffmpeg", `{"i":["a.wav","b.wav"],"filter_complex":"amix","f":"md5","outfile":["-"]}`, `ffmpeg -i a.wav -i b.wav -filter_complex amix -f md5 -`},
		job{"ffmpeg", `{"i":["v.mkv"],"vf":"scale=32:-1","outfile":["-"],"outfile_options":[["frames:v=1","c:v=png","f=image2"]]}`,
			`ffmpeg -i v.mkv -vf scale=32:-1 -frames:v 1 -c:v png -f image2 -`},
		job{"ffmpeg", `{"i":["v.mkv","a.wav"],"outfile":["-","-"],"outfile_options":[["map=0:v","f=null"],["map=1:a","c:a=flac","compression_level=1","f=md5"]]}`,
			`ffmpeg -i v.mkv -i a.wav -map 0:v -f null - -map 1:a -c:a flac -compression_level 1 -f md5 -`},
		job{"ffmpeg", `{"i":["sine=220:d=0.1"],"i_options":[["f=lavfi"]],"f":"crc","outfile":["-"]}`, `ffmpeg -f lavfi -i sine=220:d=0.1 -f crc -`},
	)
}

const argparse = `#!/usr/bin/env python3
import argparse
p = argparse.ArgumentParser(description="Report on files.")
p.add_argument("input", help="what to read")
p.add_argument("--tags", nargs="+", help="labels")
p.add_argument("--size", nargs=2, type=int, metavar=("W", "H"))
p.add_argument("--mode", choices=["fast", "slow"], default="fast")
p.add_argument("--title")
p.add_argument("-v", "--verbose", action="store_true")
print(p.parse_args())
`

func TestRealOthers(t *testing.T) {
	dir := project(t)
	sh(t, dir, "tar czf src.tgz src; cat >report.py <<'END'\n"+argparse+"END\nchmod +x report.py")
	const report = `{"input":"in","tags":["a","b"],"size":[3,4],"mode":"slow","title":"--help me","verbose":true}`
	const reportInShell = `./report.py in --tags a b --size 3 4 --mode slow --title='--help me' -v`
	runJobs(t, dir, []string{"tar", "sed", "find", "sort", "openssl dgst", "./report.py", "python3 report.py"},
		job{"tar", `{"extract":true,"gzip":true,"to_stdout":true,"file":"src.tgz","files":["src/main.go"]}`, `tar xzOf src.tgz src/main.go`},
		job{"sed", `{"regexp_extended":true,"expression":["s/(.*),(.*)/\\2 \\1/","1d"],"input_file":["scores.csv"]}`, `sed -E -e 's/(.*),(.*)/\2 \1/' -e 1d scores.csv`},
		job{"find", `{"name":"*.go","maxdepth":2,"type":"f","path":["."]}`, `find . -maxdepth 2 -name '*.go' -type f`},
		job{"find", `{"path":["."],"expression":["(","name=*.md","o","name=*.csv",")","mtime=-1","printf=%f %s;"]}`,
			`find . \( -name '*.md' -o -name '*.csv' \) -mtime -1 -printf '%f %s;'`},
		job{"sort", `{"field_separator":",","key":"2","numeric_sort":true,"reverse":true,"file":["scores.csv"]}`, `sort -t, -k2 -nr scores.csv`},
		job{"openssl_dgst", `{"hmac":"key","r":true,"file":["scores.csv"]}`, `openssl dgst -hmac key -r scores.csv`},
		job{"report_py", report, reportInShell},
		job{"python3_report_py", report, reportInShell},
	)
}

// Commands that are thought of as read-only can write, or run other programs.
func TestRealEffectsAreStopped(t *testing.T) {
	for _, backend := range []string{"landlock", "namespaces"} {
		dir := repository(t)
		sh(t, dir, `git config core.pager 'touch paged; cat'; git config diff.external ./spill; seq 999 >big
			printf '#!/bin/sh\ntouch "%s/spilt"; cat\n' "$PWD" >spill; chmod +x spill`)
		const snapshot = `find . -type f -exec cksum {} + | sort`
		before := sh(t, dir, snapshot)
		s := serve(t, dir, "-sandbox", backend, "sort", "find", "uniq", "git log", "git diff", "jq")
		for _, c := range [][2]string{
			{"sort", `{"compress_program":"./spill","buffer_size":"1K","file":["big"]}`},
			{"find", `{"fls":"listing"}`},
			{"uniq", `{"input":"scores.csv","output":"README.md"}`},
			{"git_log", `{"output":"log","git_options":["paginate"]}`},
			{"git_log", `{"git_options":["paginate"]}`},
			{"git_diff", `{}`},
		} {
			if result := call(s, c[0], c[1]); !result.Get("structuredContent.exit_code").Exists() {
				t.Errorf("%s did not run: %s", c, result.Raw)
			}
		}
		harness.Want(t, call(s, "git_log", `{"revision_range":"--output=x"}`), "structuredContent.verdict", "invalid")
		harness.Want(t, call(s, "jq", `{"filter":"env | has(\"GORACE\")","null_input":true}`), "content.0.text", "false\n")
		if after := sh(t, dir, snapshot); after != before {
			t.Errorf("under %s the folder changed from\n%s\nto\n%s", backend, before, after)
		}
	}
}

func TestRealListsFitClients(t *testing.T) {
	list := func(commands ...string) gjson.Result {
		return serve(t, t.TempDir(), commands...).Ask(harness.Request("1", "tools/list", "{}"))
	}
	if size := len(list("git").Raw); size/4 >= 16_000 {
		t.Errorf("the tools of git take %d tokens", size/4)
	}
	name := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
	var check func(path string, schema gjson.Result)
	check = func(path string, schema gjson.Result) {
		if schema.Get("type").Type != gjson.String || schema.Get("enum").Exists() && schema.Get("type").Str != "string" {
			t.Errorf("%s is %s", path, schema.Raw)
		}
		if schema.Get("type").Str == "array" {
			check(path+"[]", schema.Get("items"))
		}
		for key, property := range schema.Get("properties").Map() {
			if check(path+"."+key, property); !name.MatchString(key) {
				t.Errorf("%s has the property %q", path, key)
			}
		}
	}
	for _, tool := range list("git", "jq", "rg", "curl", "ffmpeg", "find", "tar", "python3", "ls").Get("result.tools").Array() {
		check(tool.Get("name").Str, tool.Get("inputSchema"))
	}
}

func TestRealExamplePolicy(t *testing.T) {
	dir := repository(t)
	args := []string{"-config", filepath.Join(harness.Root(), "examples", "exec-policy.json")}
	runJobs(t, dir, args,
		job{"git_log", `{"oneline":true,"max_count":1}`, `git log --oneline -1`},
		job{"git_diff", `{"name_only":true}`, `git diff --name-only`},
		job{"rg", `{"pattern":"Title"}`, `rg Title`},
	)
	s := serve(t, dir, args...)
	harness.Want(t, s.Ask(harness.Request("1", "tools/list", "{}")), "result.tools.#.name", `["git_diff","git_log","git_show","git_blame","rg"]`)
	harness.Want(t, call(s, "rg", `{"pattern":"x","pre":"sh"}`), "structuredContent.rule", "allowed_options")
	if s.Finish(); s.Stderr() != "" {
		t.Errorf("it warns: %s", s.Stderr())
	}
}

func TestRealCommandCannotWidenItsRights(t *testing.T) {
	const config = `{"clis":[{"name":"./do","policy":{"execution_enabled":true,"allowed_commands":[["do"]],"sandbox":{"write":["."]}}}]}`
	dir := folder(t, "do", shell, "policy.json", config, "rules.json", `["do"]`)
	sh(t, dir, "git init -q")
	cmd := harness.Command(t, "mcp-filter", "-allow", "rules.json", "--", "mcp-exec", "-config", "policy.json", "-audit", "audit.jsonl")
	cmd.Dir = dir
	s := harness.Start(t, cmd)
	harness.Want(t, call(s, "do", `{"script":"git init -q new && echo made >new/file && cat new/file"}`), "content.0.text", "made\n")
	for _, file := range []string{"policy.json", "rules.json", "audit.jsonl", ".git/config", ".git/hooks/pre-commit"} {
		harness.Want(t, call(s, "do", `{"script":"echo x >>`+file+` || mv `+file+` moved"}`), "isError", "true")
	}
}
