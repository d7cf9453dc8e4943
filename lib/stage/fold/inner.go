package fold

import "mcpipe/lib/rpc"

// An Inner is a stage that must see real tools, never the folding ones. Rules
// that saw only call_tool would let every tool through.
//
// An Inner is not an [rpc.Stage], so it cannot be put in a chain by mistake. It
// runs only inside [Around], [Unfold] or [Over]. The zero Inner does nothing.
type Inner struct {
	stage    rpc.Stage
	allTools bool
	missing  func(request *rpc.Message, name string) error
}

// NewInner marks stage as one that must see real tools. Stage is called for each
// conversation, and must open its End just once.
func NewInner(stage rpc.Stage) Inner { return Inner{stage: stage} }

// AllTools returns the stage as one whose lists also hold the [Unlisted] tools.
// An allow list needs them, since it may allow a subcommand and not its parent.
// They cost time at a first start, because all help must be read.
func (i Inner) AllTools() Inner {
	i.allTools = true
	return i
}

// OnMissing returns the stage with a function that hears when call_tool or describe_tool
// names a tool that is not in the list which the stages have left. Such a request
// never reaches them. If missing returns an error, that is the answer.
func (i Inner) OnMissing(missing func(request *rpc.Message, name string) error) Inner {
	i.missing = missing
	return i
}

// chain joins stages, or returns nil if none of them does anything.
func chain(stages []Inner) rpc.Stage {
	var active []rpc.Stage
	for _, inner := range stages {
		if inner.stage != nil {
			active = append(active, inner.stage)
		}
	}
	if active == nil {
		return nil
	}
	return rpc.Chain(active...)
}
