package install

import (
	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// A Snippet is a client's file with nothing in it but one server.
type Snippet struct {
	Client string   `json:"client"`
	File   string   `json:"file"` // where the text belongs
	Text   string   `json:"text"`
	Notes  []string `json:"notes,omitempty"`
}

// Snippets returns what Install would add to each selected file. It starts nothing.
func Snippets(h clients.Host, where Selection, s Server) ([]Snippet, error) {
	var snippets []Snippet
	err := where.each(h, func(file clients.File) error {
		d, err := s.draft(h, file)
		if err != nil {
			return err
		}
		if d.chain.Missing != nil {
			d.note("%v", d.chain.Missing)
		}
		doc, err := configedit.Parse(file.Client.Format, nil)
		if err == nil {
			doc, err = doc.Set(file.Locate(doc, d.Name), d.encoded)
		}
		if err == nil {
			snippets = append(snippets, Snippet{file.Client.Name, file.Path, doc.Text(), d.notes})
		}
		return err
	})
	return snippets, err
}
