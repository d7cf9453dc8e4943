package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/transport/child"
)

// A checkup is what "mcp-registry doctor -json" says of one server.
type checkup struct {
	Name   string `json:"name"`
	Health string `json:"health"`
	Reason string `json:"reason"`
}

// check has the registry itself start each candidate, from a list of their own.
// Those that do not answer stay in their clients.
func (a *adoption) check(ctx context.Context) error {
	if len(a.moving()) == 0 {
		return nil
	}
	path, err := a.writeTrialList()
	if err != nil {
		return err
	}
	defer os.Remove(path)
	diag.Printf("checking that the servers start")
	checkups, err := runDoctor(ctx, path)
	if err != nil {
		return fmt.Errorf("the servers cannot be checked, so none is moved: %w", err)
	}
	for _, c := range a.moving() {
		switch found := checkups[c.As]; found.Health {
		case "", "failed", "disabled", "starting":
			c.Stays = fmt.Errorf("it does not start from the registry: %s", cmp.Or(found.Reason, "no answer"))
		}
	}
	a.noteWithheld(path)
	return nil
}

// noteWithheld tells of the variables that servers inherit from their clients, but not from the registry.
func (a *adoption) noteWithheld(path string) {
	trial, _ := serverlist.Load(a.Host, path) // the doctor has just read it
	withheld := map[string][]string{}
	for _, s := range trial.Servers {
		withheld[s.Name] = s.Withheld
	}
	var names []string
	for _, c := range a.moving() {
		if !c.File.Client.Withholds() {
			names = append(names, withheld[c.As]...)
		}
	}
	slices.Sort(names)
	if names != nil {
		diag.Printf(`a server will get these only if its entry names them: %s`,
			strings.Join(slices.Compact(names), ", "))
	}
}

// writeTrialList writes a private list of the candidates, and returns its path.
func (a *adoption) writeTrialList() (string, error) {
	// A disabled entry names the variables of the real list, so that the same ones are withheld.
	var references []string
	for _, name := range a.list.Variables() {
		references = append(references, "${"+name+"}")
	}
	rest := raw.Object("command", raw.Quote("true "+strings.Join(references, " ")), "disabled", "true")
	text := raw.Object("imports", "[]", "mcpServers", raw.Object("the rest of the list", rest))
	doc, err := configedit.Parse(configedit.JSON, []byte(text))
	if err != nil {
		return "", err
	}
	doc, err = a.list.Merge(doc, a.candidates)
	if err != nil {
		return "", err
	}
	path, err := state.Path("adopt", fmt.Sprint(os.Getpid(), ".json"))
	if err != nil {
		return "", err
	}
	return path, state.WriteFile(path, doc.Bytes())
}

// runDoctor returns the checkup of each server in a list, by name.
// It runs another program, so that mcp-cfg need not link HTTP.
func runDoctor(ctx context.Context, list string) (map[string]checkup, error) {
	registry, err := child.LookPath("mcp-registry")
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, registry, "doctor", "-json", "-config", list)
	cmd.Stderr = &stderr
	out, failure := cmd.Output() // it fails if any server does
	var report struct {
		Servers []checkup `json:"servers"`
	}
	if err := json.Unmarshal(out, &report); err != nil {
		return nil, cmp.Or(context.Cause(ctx), errors.Join(failure, errors.New(strings.TrimSpace(stderr.String()))))
	}
	checkups := map[string]checkup{}
	for _, c := range report.Servers {
		checkups[c.Name] = c
	}
	return checkups, nil
}
