// Package flags declares the flags of each program, once. The program parses its
// command line by them, and mcp-cfg reads them to make a chain's paths absolute.
//
// Each program has a file. This one has the kinds of value that flags can take.
package flags

import (
	"slices"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/rpc"
)

// A Kind says what a flag's value means, beyond being text. Kinds can be combined.
type Kind uint

const (
	// IsPath is a file or a folder. A leading ~ is expanded.
	IsPath Kind = 1 << iota
	// IsFile is a path that may not be empty. If the flag takes only one, a second is refused.
	IsFile
	// IsMount is SOURCE:TARGET, whose source is a path.
	IsMount
	// IsTextOrFile is text, or @FILE.
	IsTextOrFile
	// IsProgram is the name or the path of a program.
	IsProgram
	// IsVariable is NAME=VALUE, or the NAME of a variable to pass on.
	IsVariable
	// IsTemplate is text in which the program itself fills in ${NAME}.
	IsTemplate
	// IsForeign is handed to a program that is not ours.
	IsForeign
	// IsImage is a container image, which can lend the chain its name.
	IsImage
)

type kinded struct {
	cli.DocGenerationFlag
	kind Kind
}

// As returns flag with a kind.
func As(kind Kind, flag cli.DocGenerationFlag) cli.Flag { return kinded{flag, kind} }

// Is reports whether flag was declared with this kind.
func Is(flag cli.Flag, kind Kind) bool {
	k, ok := flag.(kinded)
	return ok && k.kind&kind != 0
}

// Find returns the flag that has this name or alias, or nil.
func Find(all []cli.Flag, name string) cli.DocGenerationFlag {
	for _, flag := range all {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

// File is a flag for one file.
func File(name, usage string) cli.Flag {
	return As(IsPath|IsFile, &cli.PathFlag{Name: name, Usage: usage})
}

// Files is a flag for a file that may be repeated.
func Files(name, usage string) cli.Flag {
	return As(IsPath|IsFile, &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true})
}

// Path is a flag for one file or folder.
func Path(name, usage string) cli.Flag { return As(IsPath, &cli.PathFlag{Name: name, Usage: usage}) }

// Paths is a flag for a file or folder that may be repeated.
func Paths(name, usage string) cli.Flag {
	return As(IsPath, &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true})
}

// Common returns the flags that every program has.
func Common() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "debug", Usage: "say on stderr what happens"},
		&cli.BoolFlag{Name: "version", Usage: "print the version"},
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "print this help"},
	}
}

// MaxMessage is -max-message.
func MaxMessage() cli.Flag {
	return Size("max-message", rpc.DefaultLimit, "refuse a message larger than `SIZE`")
}
