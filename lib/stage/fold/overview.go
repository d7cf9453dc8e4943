package fold

import (
	"fmt"
	"strings"

	"mcpipe/lib/internal/text"
)

// Separator stands between a server's name and a tool's, where a fold has several servers.
const Separator = "__"

// An overview may cost a model about 1,000 tokens.
const (
	overviewBytes = 4000
	minLineBytes  = 40
)

const overviewHeading = "No tool matches well. If none of these fits, " +
	"search again in the words below, or for a server's name."

// A group is the tools of one server.
type group struct {
	server, context string
	tools           []string // without the server's name
}

// overview tells a model what there is, for when its words were not the tools' words.
// It has a line for each server. It is made of the catalog alone, so it tells of
// no tool that a rule has removed.
func (c *Catalog) overview() string {
	c.overviewOnce.Do(func() {
		groups := c.groups()
		lines, left := []string{overviewHeading}, overviewBytes
		for i, g := range groups {
			if left < minLineBytes {
				lines = append(lines, fmt.Sprintf("and %d more servers", len(groups)-i))
				break
			}
			line := g.describe(max(left/(len(groups)-i), minLineBytes))
			lines = append(lines, line)
			left -= len(line)
		}
		c.overviewText = strings.Join(lines, "\n")
	})
	return c.overviewText
}

func (c *Catalog) groups() []*group {
	var groups []*group
	byServer := map[string]*group{}
	for tool := range c.forModel() {
		server, name, ok := strings.Cut(tool.Name, Separator)
		if !ok {
			server, name = "tools", tool.Name
		}
		if byServer[server] == nil {
			byServer[server] = &group{server: server, context: tool.Context}
			groups = append(groups, byServer[server])
		}
		byServer[server].tools = append(byServer[server].tools, name)
	}
	return groups
}

// describe returns a line of about size bytes: the user's words for the server,
// and then as many names of its tools as fit.
func (g *group) describe(size int) string {
	line := fmt.Sprintf("%s (%d):", text.Clip(g.server, maxText), len(g.tools))
	if g.context != "" {
		line += " " + text.Clip(Summary(g.context), size) + ";"
	}
	for i, name := range g.tools {
		if len(line)+len(name) > size && (i > 0 || g.context != "") {
			return line + " …"
		}
		line += " " + text.Clip(name, maxText)
	}
	return line
}
