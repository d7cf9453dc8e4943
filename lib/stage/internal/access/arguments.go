package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// Arguments returns the JSON object of a request's arguments, for a program or
// a person to judge. It fails if the server might read other values than they do.
func Arguments(m *rpc.Message) (string, error) {
	arguments, sole := m.Sole("arguments")
	switch {
	case m.Kind != rpc.Request:
		return "", errors.New("it is sent as a notification; give it an id")
	case !sole:
		return "", mcp.ErrAmbiguous
	case arguments == "" || arguments == "null":
		return "{}", nil
	case arguments[0] != '{':
		return "", errors.New("its arguments must be an object")
	}
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	return arguments, checkKeys(decoder)
}

// checkKeys reads one value, and fails if an object in it has a key twice.
// Decoders differ on which of the two they take.
//
// Go's decoder also ignores letter case, so "path" and "Path" count as the same.
// Single letters are exempt, since a command's -r and -R are two options.
func checkKeys(decoder *json.Decoder) error {
	open, err := decoder.Token()
	if _, nested := open.(json.Delim); err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		if open == json.Delim('{') {
			token, _ := decoder.Token() // the text is valid JSON
			key, _ := token.(string)
			if len(key) > 1 {
				key = strings.ToLower(strings.ToUpper(key))
			}
			if seen[key] {
				return fmt.Errorf("its arguments have the key %.100q twice, in some letter case; give it once", token)
			}
			seen[key] = true
		}
		if err := checkKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
