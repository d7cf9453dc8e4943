package cmdtool

import (
	"strings"
	"testing"
	"time"

	"mcpipe/lib/cmdtool/policy"
)

func TestTimeLimitOfACall(t *testing.T) {
	const minute = time.Minute
	byDefault := Options{Timeout: minute, MaxTimeout: 10 * minute}
	for name, c := range map[string]struct {
		options     Options
		policy      *policy.Policy
		asked, want time.Duration
		advice      string
	}{
		"by default":          {byDefault, nil, 0, minute, "up to 600"},
		"asked for more":      {byDefault, nil, 5 * minute, 5 * minute, "asked"},
		"asked for too much":  {byDefault, nil, time.Hour, 10 * minute, "-timeout"},
		"the user's limit":    {Options{Timeout: minute}, nil, 5 * minute, minute, "-timeout"},
		"a policy's limit":    {byDefault, &policy.Policy{TimeoutSeconds: 60}, 5 * minute, minute, "-timeout"},
		"no limit":            {Options{}, nil, 0, 0, ""},
		"no limit, but asked": {Options{}, nil, time.Hour, time.Hour, "asked"},
	} {
		set := &Set{Options: c.options}
		got, advice := set.timeout(&group{policy: c.policy}, c.asked, true)
		if got != c.want || !strings.Contains(advice, c.advice) {
			t.Errorf("%s: got %v and %q, want %v and %q", name, got, advice, c.want, c.advice)
		}
	}
	set := &Set{Options: byDefault}
	if got, advice := set.timeout(&group{}, 0, false); got != minute || !strings.Contains(advice, "-timeout") {
		t.Errorf("a tool that cannot ask: got %v and %q", got, advice)
	}
}
