package proc

// Windows runs a .cmd or .bat file through cmd.exe, which reads the arguments as
// shell text: & starts another command, > makes a file, and %NAME% is expanded.
// Go's quoting is for other programs and prevents none of that (golang/go#68313).
// This file builds on every system, so that every system tests it.

import (
	"fmt"
	"path/filepath"
	"strings"
)

// percentVariable holds a percent sign. A command line has no escape for one,
// but cmd.exe does not expand what a variable has just expanded to.
const percentVariable = "MCPIPE_PERCENT"

func isBatchFile(path string) bool {
	// Windows ignores dots and spaces at the end of a name.
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". ")))
	return extension == ".cmd" || extension == ".bat"
}

// batchCommandLine returns the command line of a cmd.exe that runs script with
// exactly these arguments. It fails for an argument that cannot be passed.
func batchCommandLine(script string, args []string) (string, error) {
	words := []string{quoteForBatch(script)}
	for i, arg := range args {
		if problem := batchProblem(arg); problem != "" {
			// The argument's text may be a secret.
			return "", fmt.Errorf("argument %d of %s has %s, which cmd.exe cannot pass on; "+
				"start the program behind that script in its place, or use a file or a variable",
				i+1, filepath.Base(script), problem)
		}
		words = append(words, quoteForBatch(arg))
	}
	// /d skips the user's AutoRun commands, /v:off leaves ! alone, and /s strips just the outer quotes.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// batchProblem says what in arg cannot be passed to a batch file, or returns "".
//
// The program behind the script takes \" for a quotation mark. But cmd.exe knows no
// such escape, and so takes the text between two of them to be outside quotes.
func batchProblem(arg string) string {
	if strings.ContainsAny(arg, "\r\n") {
		return "a line break"
	}
	parts := strings.Split(arg, `"`)
	if len(parts)%2 == 0 {
		return "an unpaired quotation mark"
	}
	for i := 1; i < len(parts); i += 2 {
		if at := strings.IndexAny(parts[i], "&|<>^"); at >= 0 {
			return fmt.Sprintf("%q between quotation marks", parts[i][at])
		}
	}
	return ""
}

// quoteForBatch quotes arg for cmd.exe and for the program that the script passes it to.
func quoteForBatch(arg string) string {
	// Scripts compare plain words, as in: if "%1"=="install".
	if arg != "" && !strings.ContainsFunc(arg, needsBatchQuotes) {
		return arg
	}
	var quoted strings.Builder
	quoted.WriteByte('"')
	backslashes := 0 // those before a quotation mark must be doubled
	for _, c := range []byte(arg) {
		switch c {
		case '"':
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `\"`)
		case '%':
			quoted.WriteString("%" + percentVariable + "%")
		default:
			quoted.WriteByte(c)
		}
		if c == '\\' {
			backslashes++
		} else {
			backslashes = 0
		}
	}
	return quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}

func needsBatchQuotes(c rune) bool {
	letterOrDigit := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
	return !letterOrDigit && !strings.ContainsRune(`-_.:/\@+`, c)
}
