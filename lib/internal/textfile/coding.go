package textfile

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A Coding is UTF-8, or what a byte-order mark says. UTF-8 is never converted,
// so a stray byte survives an edit.
type Coding struct {
	Mark string
	wide encoding.Encoding // nil for UTF-8
}

// CodingOf returns the coding of a file that starts with data.
func CodingOf(data []byte) Coding {
	for _, c := range []Coding{
		{"\xef\xbb\xbf", nil},
		{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	} {
		if bytes.HasPrefix(data, []byte(c.Mark)) {
			return c
		}
	}
	return Coding{}
}

// Decode returns a file's text without its mark, and its coding. It fails if
// Encode would not give the file back.
func Decode(data []byte) ([]byte, Coding, error) {
	c := CodingOf(data)
	if c.wide == nil {
		return data[len(c.Mark):], c, nil
	}
	text, err := c.wide.NewDecoder().Bytes(data[len(c.Mark):])
	if err != nil || !bytes.Equal(c.Encode(text), data) {
		return nil, c, errors.New("damaged UTF-16: save the file as UTF-8")
	}
	return text, c, nil
}

// Encode returns the file that holds text.
func (c Coding) Encode(text []byte) []byte {
	if c.wide != nil {
		text, _ = c.wide.NewEncoder().Bytes(text) // UTF-16 can spell every character
	}
	if c.Mark == "" {
		return text
	}
	return append([]byte(c.Mark), text...)
}
