package rules_test

import (
	"strings"
	"testing"

	"mcpipe/lib/raw"
	"mcpipe/lib/stage/rules"
)

// Each tool is "name(parameters) description". The verdicts are model-labelled.
func TestRunsCode(t *testing.T) {
	for want, tools := range map[bool][]string{
		true: {
			"bash(input)", "sh(args)", "python3(args)", "node(args)", "zsh()", "files__exec(line)", "runShellCommand(line)",
			"run_terminal_cmd(line)", "browser_evaluate(function)", "ssh_exec(host,line)", "start_process(line)",
			"run_python(source)", "run_js(source)", "run_ruby(source)", "run_typescript(source)", "run_r_code(source)",
			"send_input_to_process(pid,text)", "tmux_send_keys(keys)", "run_notebook_cell(index)", "execute_sql(query)",
			"exec_and_read(line)", "search_and_run_script(name)", "find_and_execute(pattern)",
			"do(command)", "do(shell_command)", "do(bash_script)", "do(python_code)", "do(javascript)", "do(argv)",
			"repl_get_result(expression)", "container_create(image,entrypoint)",
			"sandbox(code) Runs what it is given.", "tool(x) Safely executes a shell command.",
			"tool(x) Use this tool to run arbitrary Python code.", "tool(x) This tool allows you to execute commands on the host.",
			"tool(x) Evaluates a JavaScript expression in the page.",
			"get_output(command)", "code_interpreter(source)",
		},
		false: {
			"echo(text)", "read_file(path)", "write_file(path,content)", "search_code(query)", "open_nodes(names)", "create_node(label)",
			"list_processes()", "get_terminal_size()", "list_ssh_keys()", "get_script(name)", "list_workflow_runs(repo)",
			"get_country(code) Returns a country by its code.", "start_timer(seconds) Starts a timer.", "run_report(id) Runs a saved report.",
			"get_run(id) Returns the run of a script.", "get_forecast(zip_code)", "set_language(language_code,code)",
			"trigger-long-running-operation(duration) Demonstrates a long running operation with progress updates.",
			"search_docs(query) Search the manual for how to run a command.", "exec__list_things()",
		},
	} {
		for _, tool := range tools {
			name, rest, _ := strings.Cut(tool, "(")
			params, description, _ := strings.Cut(rest, ")")
			properties := "{}"
			for param := range strings.SplitSeq(params, ",") {
				properties = raw.Set(properties, `{"type":"string"}`, param)
			}
			definition := raw.Object("name", raw.Quote(name), "description", raw.Quote(description), "inputSchema", raw.Object("properties", properties))
			if rules.RunsCode(definition) != want {
				t.Errorf("%s: want %t", tool, want)
			}
		}
	}
	if rules.RunsCode(`{"name":"player","inputSchema":{"properties":{"command":{"enum":["play","stop"]},"script":{"type":"boolean"}}}}`) {
		t.Error("a choice among fixed words is no code")
	}
	if !rules.RunsCode(`{"name":"batch","inputSchema":{"properties":{"steps":{"items":{"properties":{"command":{}}}}}}}`) {
		t.Error("a command within a list of steps is one too")
	}
}
