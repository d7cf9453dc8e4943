package rules

import (
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
	"mcpipe/lib/stage/internal/recent"
)

// A Judge applies the rules to the messages of one conversation. It learns from
// the server's lists and results what a name alone does not tell.
type Judge struct {
	*Rules
	tools access.Tools[Verdict] // on each definition, if a rule needs those
	links recent.Map[*set]      // by URI, the rules under which a tool returned it

	mu         sync.Mutex
	aliases    map[access.Target][]string // of the listed names that a registry may have changed
	viewOwners map[string][]string        // by URI, the names of tools
	used       map[string]bool            // the rules that a listed name has matched
	commands   []string                   // the listed tools that may have unlisted subcommands
}

// NewJudge returns a Judge for one conversation.
func (r *Rules) NewJudge() *Judge {
	return &Judge{
		Rules: r, links: recent.Map[*set]{MaxCount: maxLinks, MaxBytes: maxLinkBytes},
		aliases: map[access.Target][]string{}, viewOwners: map[string][]string{}, used: map[string]bool{},
	}
}

// Verdict decides on a request for t by what is known now. It is not final if
// the server's list of tools could change it.
func (j *Judge) Verdict(request *rpc.Message, t access.Target) (v Verdict, final bool) {
	return j.judgeRequest(j.inForce(), request, t, nil)
}

// Reconsider is [Judge.Verdict] for a request that the stage of j has let through.
// It does not look at the file again.
func (j *Judge) Reconsider(request *rpc.Message, t access.Target) (v Verdict, final bool) {
	return j.judgeRequest(j.current.Load(), request, t, nil)
}

// definitions has the verdict on the definition of each tool of a list that has just
// been fetched. With nil, a Judge goes by the lists that it has seen.
type definitions = map[string]Verdict

func (j *Judge) judgeRequest(s *set, request *rpc.Message, t access.Target, fetched definitions) (Verdict, bool) {
	var v Verdict
	final := true
	if t.Kind == access.Tool && !j.needsDefinition() && !s.mayHaveAliases(t) {
		v = s.judgeCall(t.Name)
	} else {
		v, final = j.verdict(s, t, fetched)
	}
	if v.Allowed && request.Member("_meta") != "" {
		v = j.withSubcommands(s, v, request)
	}
	return v, final
}

// withSubcommands adds to v the verdicts on the other tools that a call stands for.
func (j *Judge) withSubcommands(s *set, v Verdict, request *rpc.Message) Verdict {
	for _, name := range fold.Subcommands(request) {
		w, _ := j.judgeName(s, access.Target{Kind: access.Tool, Name: name})
		if defined, listed := j.tools.Get(name); listed {
			w = w.and(defined)
		}
		if w.Allowed && j.NoCode && RunsCode(raw.Object("name", raw.Quote(name))) {
			w = Verdict{Rule: ruleNoCode}
		}
		if !w.Allowed {
			return Verdict{Rule: "it would run " + name + ": " + w.Rule}
		}
		v = w.and(v)
	}
	return v
}

func (j *Judge) verdict(s *set, t access.Target, fetched definitions) (v Verdict, final bool) {
	v, final = j.judgeName(s, t)
	switch {
	case v.unnamed && t.Kind == access.Resource:
		if why := j.ownership(s, t.Name); why != "" {
			return Verdict{Allowed: true, Rule: why, Ask: v.Ask}, true
		}
		return v, j.tools.Complete()
	case !v.Allowed:
		return v, true
	case !final && fetched != nil:
		return Verdict{Rule: "it is not listed, so the rules cannot tell its full name; list again and retry"}, true
	case t.Kind == access.Tool && j.needsDefinition():
		defined, known := fetched[t.Name]
		if fetched == nil {
			defined, known = j.tools.Get(t.Name)
		}
		if !known {
			defined = j.judgeUnlisted(fetched, t.Name)
		}
		return v.and(defined), final && known
	}
	return v, final
}

// judgeName applies the rules on names. The verdict is not final if the target
// may have a full name that no list has given yet.
func (j *Judge) judgeName(s *set, t access.Target) (v Verdict, final bool) {
	if !s.mayHaveAliases(t) {
		return s.judge(t, nil), true
	}
	j.mu.Lock()
	aliases, listed := j.aliases[t]
	j.mu.Unlock()
	return s.judge(t, aliases), listed || !s.needsAliases(t)
}

// judgeUnlisted applies the rules on definitions to a name that is not among
// tools. The server may take it for one of them in another letter case.
func (j *Judge) judgeUnlisted(tools definitions, name string) Verdict {
	v := j.judgeDefinition(raw.Object("name", raw.Quote(name)))
	for other, w := range tools {
		if strings.EqualFold(other, name) {
			v = v.and(w)
		}
	}
	return v
}

// learn notes what later verdicts need from the entry of t in a list, and
// returns the verdict on its definition.
func (j *Judge) learn(t access.Target, entry string) Verdict {
	if t.Kind == access.Resource {
		return Verdict{Allowed: true}
	}
	if mayBeRenamed(t.Name) {
		aliases := aliasesOf(t.Name, entry)
		j.mu.Lock()
		if len(j.aliases) > mcp.MaxEntries {
			clear(j.aliases) // what is not known is fetched again
		}
		j.aliases[access.Target{Kind: t.Kind, Name: strings.Clone(t.Name)}] = aliases
		j.mu.Unlock()
	}
	if t.Kind == access.Prompt {
		return Verdict{Allowed: true}
	}
	if j.hasAllowList() {
		j.noteView(t.Name, entry)
	}
	return j.judgeDefinition(entry)
}

// learnTools is learn for a whole list that we have fetched ourselves.
func (j *Judge) learnTools(list []string) definitions {
	tools := definitions{}
	for _, definition := range list {
		name := raw.String(definition, "name")
		v := j.learn(access.Target{Kind: access.Tool, Name: name}, definition)
		if j.needsDefinition() {
			tools[strings.Clone(name)] = v
		}
	}
	return tools
}
