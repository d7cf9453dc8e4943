package flags

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// Size is a flag for a number of bytes, such as 4096, 32K or 64MiB.
func Size(name string, value int, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: (*Bytes)(&value), Usage: usage}
}

// Bytes is the value of a [Size] flag.
type Bytes int

const sizeUnits = "KMG"

// Set reads a size.
func (b *Bytes) Set(text string) error {
	digits := strings.TrimRight(text, "KMGBkmgbi ")
	unit := strings.ToUpper(strings.TrimSpace(text[len(digits):]))
	unit = strings.TrimSuffix(strings.TrimSuffix(unit, "B"), "I")
	n, err := strconv.ParseFloat(digits, 64)
	if unit != "" {
		n = math.Ldexp(n, 10*(strings.Index(sizeUnits, unit)+1))
	}
	if err != nil || len(unit) > 1 || !strings.Contains(sizeUnits, unit) || !(n >= 0 && n < math.MaxInt/2) {
		return errors.New("want a size such as 4096, 32K or 64M")
	}
	*b = Bytes(n)
	return nil
}

func (b *Bytes) String() string {
	n, unit := int(*b), ""
	for i := 0; i < len(sizeUnits) && n > 0 && n%1024 == 0; i++ {
		n, unit = n/1024, sizeUnits[i:i+1]
	}
	return strconv.Itoa(n) + unit
}

// Time is a flag for a length of time: seconds, or such as 500ms or 2m.
func Time(name string, value time.Duration, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: (*Duration)(&value), Usage: usage}
}

// Duration is the value of a [Time] flag.
type Duration time.Duration

// Set reads a length of time.
func (s *Duration) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil && strings.Trim(text, "0123456789.") == "" {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return errors.New("want seconds, or a time such as 500ms or 2m")
	}
	*s = Duration(d)
	return nil
}

func (s *Duration) String() string {
	text := time.Duration(*s).String()
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}
