package app

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/rpc"
)

func commonFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "debug", Usage: "say on stderr what happens"},
		&cli.BoolFlag{Name: "version", Usage: "print the version"},
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "print this help"},
	}
}

// MaxMessageFlag is -max-message, which [Context.Limit] reads.
func MaxMessageFlag() cli.Flag {
	return SizeFlag("max-message", rpc.DefaultLimit, "refuse a message larger than `SIZE`")
}

// Limit returns the size of the largest message.
func (c *Context) Limit() int {
	if limit := c.Size("max-message"); limit > 0 {
		return limit
	}
	return rpc.DefaultLimit
}

// SizeFlag is a flag for a number of bytes, such as 4096, 32K or 64MiB.
func SizeFlag(name string, value int, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: (*size)(&value), Usage: usage}
}

// Size returns the value of a [SizeFlag].
func (c *Context) Size(name string) int {
	if s, ok := c.Generic(name).(*size); ok {
		return int(*s)
	}
	return 0
}

type size int

const sizeUnits = "KMG"

func (s *size) Set(text string) error {
	digits := strings.TrimRight(text, "KMGBkmgbi ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text[len(digits):])), "B"), "I")
	n, err := strconv.ParseFloat(digits, 64)
	if unit != "" {
		n = math.Ldexp(n, 10*(strings.Index(sizeUnits, unit)+1))
	}
	if err != nil || len(unit) > 1 || !strings.Contains(sizeUnits, unit) || !(n >= 0 && n < math.MaxInt/2) {
		return errors.New("want a size such as 4096, 32K or 64M")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string {
	n, unit := int(*s), ""
	for i := 0; i < len(sizeUnits) && n > 0 && n%1024 == 0; i++ {
		n, unit = n/1024, sizeUnits[i:i+1]
	}
	return strconv.Itoa(n) + unit
}

// TimeFlag is a flag for a length of time: seconds, or such as 500ms or 2m.
func TimeFlag(name string, value time.Duration, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: (*span)(&value), Usage: usage}
}

// Time returns the value of a [TimeFlag].
func (c *Context) Time(name string) time.Duration {
	if s, ok := c.Generic(name).(*span); ok {
		return time.Duration(*s)
	}
	return 0
}

type span time.Duration

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil && strings.Trim(text, "0123456789.") == "" {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return errors.New("want seconds, or a time such as 500ms or 2m")
	}
	*s = span(d)
	return nil
}

func (s *span) String() string {
	text := time.Duration(*s).String()
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}
