package shell

// This file prints blocks of content, and saves those that are not text.

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
)

// encoded returns the base64 of an image, a sound or a blob, as JSON text.
func encoded(block string) string {
	return cmp.Or(raw.Get(block, "data"), raw.Get(block, "resource", "blob"))
}

func isBinary(block string) bool { return encoded(block) != "" }

func decode(block string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(raw.String(encoded(block)), "=\r\n"))
	if err != nil {
		return nil, fmt.Errorf("the server's data is not base64: %w", err)
	}
	return data, nil
}

// textOf returns a tool's result as lines.
func textOf(result string) string {
	return lines(slices.Collect(raw.Items(raw.Get(result, "content"))))
}

func lines(blocks []string) string {
	var text strings.Builder
	for _, block := range blocks {
		line := cmp.Or(raw.String(block, "text"), raw.String(block, "resource", "text"), raw.String(block, "uri"))
		if kind := raw.String(block, "type"); line == "" && kind != "text" {
			kind = cmp.Or(raw.String(block, "mimeType"), raw.String(block, "resource", "mimeType"), kind)
			line = "[" + kind + "; -output FILE saves it]"
		}
		text.WriteString(strings.TrimSuffix(line, "\n"))
		text.WriteByte('\n')
	}
	return text.String()
}

// printResult prints a result, whose content is blocks. With [Output.Save], it
// saves the binary blocks, or the text if there are none.
func (o Output) printResult(result string, blocks []string) error {
	binary := slices.DeleteFunc(slices.Clone(blocks), func(block string) bool { return !isBinary(block) })
	if o.Save != "" && len(binary) > 0 {
		if err := o.saveAll(binary); err != nil {
			return err
		}
		blocks = slices.DeleteFunc(blocks, isBinary)
		if o.Save == "-" {
			o.To = o.Errors
		}
		o.Save = ""
	}
	if o.JSON {
		return o.writeText(result + "\n")
	}
	return o.writeText(lines(blocks))
}

// saveAll saves the first block as FILE.EXT, the second as FILE-2.EXT, and so on.
func (o Output) saveAll(blocks []string) error {
	if o.Save == "-" && len(blocks) > 1 {
		return errors.New("the result has several parts that are not text; give -output the name of a file")
	}
	ext := filepath.Ext(o.Save)
	for i, block := range blocks {
		next := o
		if i > 0 {
			next.Save = strings.TrimSuffix(o.Save, ext) + "-" + strconv.Itoa(i+1) + ext
			diag.Printf("saving another part as %s", next.Save)
		}
		if err := next.writeBinary(block); err != nil {
			return err
		}
	}
	return nil
}

func (o Output) writeBinary(block string) error {
	data, err := decode(block)
	if err != nil {
		return err
	}
	return o.writeText(string(data))
}

func (o Output) writeText(text string) error {
	if o.Save != "" && o.Save != "-" {
		return os.WriteFile(o.Save, []byte(text), 0o666) //nolint:gosec // as a shell's > would
	}
	_, err := io.WriteString(o.To, text)
	return err
}
