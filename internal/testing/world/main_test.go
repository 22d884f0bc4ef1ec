package world

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// given holds the flags that were on the command line.
var given = map[string]bool{}

// TestMain keeps the tests away from the settings and the state of whoever runs them.
func TestMain(m *testing.M) {
	flag.Parse()
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	state, err := os.MkdirTemp("", "state")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(state) }()
	m.Run()
}

// isolate gives a test a home of its own, and a git that knows nothing of the user's.
func isolate(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "config"))
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// tally counts what the histories came to, so that a run shows which ground it has covered.
type tally map[string]int

// play checks a property over some histories. They are the same each time, unless rapid's own
// flags say otherwise.
func play(t *testing.T, histories int, property func(*rapid.T, tally)) {
	if testing.Short() {
		histories = min(histories, 3)
	}
	defaults := map[string]string{
		"rapid.checks":     strconv.Itoa(histories),
		"rapid.seed":       "1",
		"rapid.nofailfile": "true",
		"rapid.shrinktime": "10s",
	}
	for name, value := range defaults {
		if !given[name] {
			check.OK(t, flag.Set(name, value))
		}
	}
	seen := tally{}
	rapid.Check(t, func(t *rapid.T) { property(t, seen) })
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%5d %s", seen[what], what)
	}
}

// pick draws one of some values. A failing history shrinks towards the first.
func pick[V any](t *rapid.T, label string, values ...V) V {
	return rapid.SampledFrom(values).Draw(t, label)
}

// weighted repeats actions, so that some come up more often than others.
type weighted map[string]func(*rapid.T)

func (w weighted) add(weight int, name string, action func(*rapid.T)) {
	for i := range weight {
		w[fmt.Sprintf("%s #%d", name, i+1)] = action
	}
}
