package toolspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
)

const (
	metaKey = "mcpipe/argv"
	format  = 1
)

type mapping struct {
	Format int `json:"format"`
	*Spec
	// Digest is that of the tool as it was saved. It tells whether the tool has been edited since.
	Digest string `json:"digest,omitempty"`
}

// Save returns the tool with its mapping in _meta, which is all that [Load] needs.
func (s *Spec) Save() mcp.Tool {
	schema := s.Schema()
	meta := raw.Object(metaKey, raw.Marshal(mapping{format, s, s.digest(string(schema))}))
	return mcp.Tool{Name: s.Name, Description: s.Description, InputSchema: schema, Meta: json.RawMessage(meta)}
}

// digest sums up the mapping and a schema, but for the descriptions.
func (s *Spec) digest(schema string) string {
	sum := crc32.NewIEEE()
	fmt.Fprint(sum, raw.Marshal(s), raw.Get(schema, "required"))
	for name, property := range raw.Members(raw.Get(schema, "properties")) {
		fmt.Fprint(sum, name, raw.Delete(property, "description"))
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// Load returns the tools of a saved tools/list response, or of its result. The
// schemas rule: what is no longer in one cannot be given, and keywords that were
// added to a property are enforced.
func Load(document []byte) ([]*Spec, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, document); err != nil {
		return nil, err
	}
	list := compact.String()
	if result := raw.Get(list, "result"); result != "" {
		list = result
	}
	list = raw.Get(list, "tools")
	if !strings.HasPrefix(list, "[") {
		return nil, errors.New("it has no list of tools; make it with mcp-helpschema")
	}
	var specs []*Spec
	for tool := range raw.Items(list) {
		s, err := load(tool)
		if err != nil {
			return nil, fmt.Errorf("tool %d, %q: %w", len(specs)+1, raw.String(tool, "name"), err)
		}
		specs = append(specs, s)
	}
	return specs, nil
}

func load(tool string) (*Spec, error) {
	s := &Spec{Name: raw.String(tool, "name"), Description: raw.String(tool, "description")}
	meta := raw.Get(tool, "_meta", metaKey)
	unfit := func(r rune) bool { return !isAlnum(r) && r != '_' && r != '-' }
	switch version := raw.Get(meta, "format"); {
	case s.Name == "" || strings.ContainsFunc(s.Name, unfit):
		return nil, errors.New("a name must be letters, digits, _ and -, or some clients refuse every tool")
	case version == "":
		return nil, fmt.Errorf("its _meta has no %q with a format; make the file with mcp-helpschema", metaKey)
	case version != fmt.Sprint(format):
		return nil, fmt.Errorf("it is in format %s and this release reads format %d; make the file again", version,
			format)
	}
	decoder := json.NewDecoder(strings.NewReader(meta))
	decoder.DisallowUnknownFields()
	stored := mapping{Spec: s}
	if err := decoder.Decode(&stored); err != nil {
		return nil, fmt.Errorf("%s: %s", metaKey, strings.TrimPrefix(err.Error(), "json: "))
	}
	if err := s.checkMapping(); err != nil {
		return nil, fmt.Errorf("%s: %w", metaKey, err)
	}
	schema := raw.Get(tool, "inputSchema")
	// Any edit may be a restriction, which argv must not get around.
	edited := stored.Digest != s.digest(schema)
	s.Strict = s.Strict || edited || len(s.Subcommands) > 0
	return s, s.adopt(schema)
}

func (s *Spec) checkMapping() error {
	if len(s.Command) == 0 {
		return errors.New("command is empty")
	}
	for _, parent := range s.Parents {
		if parent.Before < 1 || parent.Before >= len(s.Command) {
			return fmt.Errorf("%s goes before no word of command", parent.Name)
		}
	}
	for i, p := range slices.Collect(s.Params()) {
		if p == nil {
			return errors.New("an option or operand is null")
		}
		operand := i < len(s.Operands)
		switch {
		case !slices.Contains([]helptext.Value{helptext.None, helptext.Required, helptext.Optional}, p.Value):
			return fmt.Errorf("%s: value must be none, required or optional", p.Name)
		case operand && (p.Value != helptext.Required || p.Words > 1 || p.Variadic):
			return fmt.Errorf("%s: an operand takes one required value at a time", p.Name)
		case !operand && len(p.Flags) == 0:
			return fmt.Errorf("%s: an option needs flags", p.Name)
		}
		for _, attach := range p.Attach {
			if !slices.Contains([]helptext.Attach{helptext.Separate, helptext.Equals, helptext.Glued}, attach) {
				return fmt.Errorf("%s: attach must be separate, equals or glued", p.Name)
			}
		}
	}
	return nil
}

// adopt makes schema the tool's own.
func (s *Spec) adopt(schema string) error {
	keywords := []string{"type", "properties", "required", "additionalProperties", "description", "title", "$schema"}
	for keyword := range raw.Members(schema) {
		if !slices.Contains(keywords, keyword) {
			return fmt.Errorf("inputSchema: %q is not enforced there; put limits on single properties", keyword)
		}
	}
	if raw.String(schema, "type") != "object" {
		return errors.New(`inputSchema must have the type "object"`)
	}
	known := []string{Argv, Stdin, Cwd, Timeout}
	for _, l := range s.lists() {
		known = append(known, l.name)
	}
	s.saved = &saved{schema: schema, properties: map[string]savedProperty{}}
	params := map[string]*Param{}
	for _, p := range slices.Backward(s.Listed()) {
		params[p.Name] = p
	}
	for name, property := range raw.Members(raw.Get(schema, "properties")) {
		p := params[name]
		if p == nil && !slices.Contains(known, name) {
			return fmt.Errorf("the property %q has no entry in %s; to rename one, change both", name, metaKey)
		}
		validator, err := validatorOf(property, p)
		if err != nil {
			return fmt.Errorf("the property %q: %w", name, err)
		}
		s.saved.properties[name] = savedProperty{property, validator}
		if p != nil {
			p.Description = raw.String(property, "description")
		}
		if value := cmp.Or(raw.Get(property, "const"), raw.Get(property, "default")); value != "" && value != "null" {
			s.saved.defaults = append(s.saved.defaults, member{name, value})
		}
	}
	for name := range raw.Items(raw.Get(schema, "required")) {
		p := params[raw.String(name)]
		if p == nil || !s.saved.has(p.Name) {
			return fmt.Errorf("%s is required, but is no option or operand of the schema", name)
		}
		p.Required = true
	}
	removed := func(p *Param) bool { return !p.Unlisted && !s.saved.has(p.Name) }
	s.saved.removed, s.saved.lostOperand = filter(s.Options, removed), slices.ContainsFunc(s.Operands, removed)
	s.Operands, s.Options = slices.DeleteFunc(s.Operands, removed), slices.DeleteFunc(s.Options, removed)
	return nil
}

// validatorOf gives p the choices of its property. It returns nil if the property
// is then as we would write it, but for its description.
func validatorOf(property string, p *Param) (*jsonschema.Resolved, error) {
	plain := []string{stringSchema, numberSchema, arrayOf(stringSchema), arrayOf(arrayOf(stringSchema))}
	if p != nil {
		for choice := range raw.Items(cmp.Or(raw.Get(property, "enum"), raw.Get(property, "items", "enum"))) {
			if p.Type == helptext.String && choice[0] == '"' {
				p.Choices = append(p.Choices, raw.String(choice))
			}
		}
		plain = []string{p.schema()}
	}
	if slices.ContainsFunc(plain, func(schema string) bool { return sameSchema(schema, property) }) {
		return nil, nil
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(property), &schema); err != nil {
		return nil, err
	}
	for keyword := range schema.Extra {
		return nil, fmt.Errorf("unknown keyword %q", keyword)
	}
	return schema.Resolve(nil)
}

// sameSchema compares schemas, whatever their descriptions and the order of their keys.
func sameSchema(a, b string) bool {
	for _, schema := range []string{a, b} {
		for key := range raw.Members(schema) {
			x, y := raw.Get(a, key), raw.Get(b, key)
			if key != "description" && x != y && (key != "items" || !sameSchema(x, y)) {
				return false
			}
		}
	}
	return strings.HasPrefix(a, "{") && strings.HasPrefix(b, "{")
}
