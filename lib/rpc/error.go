package rpc

import (
	"errors"
	"fmt"
	"strconv"

	"mcpipe/lib/raw"
)

// The error codes of JSON-RPC itself.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// An Error is the error of a response.
type Error struct {
	Code    int
	Message string
	Data    string // JSON text, or ""
}

// Errorf returns an Error with no data.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// JSON returns e as the wire has it.
func (e *Error) JSON() string {
	return raw.Object("code", strconv.Itoa(e.Code), "message", raw.Quote(e.Message), "data", e.Data)
}

// asError keeps the code and data of an Error within err, under err's whole text.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: e.Code, Message: err.Error(), Data: e.Data}
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}

func parseError(text string) *Error {
	code, err := strconv.Atoi(raw.Get(text, "code"))
	if err != nil {
		code = CodeInternal
	}
	return &Error{Code: code, Message: raw.String(text, "message"), Data: raw.Get(text, "data")}
}
