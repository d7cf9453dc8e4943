package document

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A coding is how a file was saved, kept so that it is saved that way again.
// UTF-8 is never converted, so a stray byte in a comment survives an edit.
type coding struct {
	mark string
	wide encoding.Encoding // nil for UTF-8
}

func codingOf(data []byte) coding {
	for _, c := range []coding{
		{"\xef\xbb\xbf", nil},
		{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	} {
		if bytes.HasPrefix(data, []byte(c.mark)) {
			return c
		}
	}
	return coding{}
}

func (c coding) decode(data []byte) ([]byte, error) {
	if c.wide == nil {
		return data[len(c.mark):], nil
	}
	text, err := c.wide.NewDecoder().Bytes(data[len(c.mark):])
	if err != nil || !bytes.Equal(c.encode(text), data) {
		return nil, errors.New("damaged UTF-16: save the file as UTF-8")
	}
	return text, nil
}

func (c coding) encode(text []byte) []byte {
	if c.wide != nil {
		text, _ = c.wide.NewEncoder().Bytes(text) // UTF-16 can spell every character
	}
	if c.mark == "" {
		return text
	}
	return append([]byte(c.mark), text...)
}
