// Package check has the assertions that tests share. Each ends the test if it does not hold.
package check

import (
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// patience is how long [Eventually] waits. It only keeps a broken test from hanging.
const patience = 2 * time.Minute

// T is the part of [testing.TB] that a property test has too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Equal compares two values of one type. A nil slice or map equals an empty one.
func Equal[V any](t T, got, want V, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Options(options)); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// Empty checks that a list has no items.
func Empty[V any](t T, list []V) {
	t.Helper()
	if len(list) > 0 {
		t.Fatalf("got %+v, want none", list)
	}
}

// OK checks that there is no error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s", fault.Explain(err))
	}
}

// Must is [OK] for a call that also has a result: check.Must(os.ReadFile(path))(t).
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Fails checks a call's error code: check.Fails(t, fault.NotFound)(s.Blame(ctx, name, key)).
func Fails(t T, code fault.Code) func(result any, err error) {
	return func(_ any, err error) {
		t.Helper()
		if !fault.Is(err, code) {
			t.Fatalf("got the error %v, want %s", err, code)
		}
	}
}

// Contains checks that a text holds each of the parts.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%.4000q lacks %q", text, part)
		}
	}
}

// Lacks checks that a text does not hold a part.
func Lacks(t T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Fatalf("%.4000q holds %q", text, part)
	}
}

// Mentions checks that one of some lines, such as a plan's warnings, holds a part.
func Mentions(t T, lines []string, part string) {
	t.Helper()
	Contains(t, strings.Join(lines, "\n"), part)
}

// Eventually waits for something that happens in the background.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
