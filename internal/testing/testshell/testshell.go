// Package testshell skips the tests that need bubblewrap where it does not work.
package testshell

import (
	"context"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
)

var confined = &manifest.Shell{Sandbox: manifest.Bubblewrap}

var check = sync.OnceValue(func() error {
	return shell.Check(context.Background(), confined, "")
})

// Works reports whether bubblewrap does.
func Works() bool { return check() == nil }

// Need skips the test unless bubblewrap works, and each of the probes succeeds in it. With
// UNSTITCH_TEST_ALL=1 it fails the test instead.
func Need(t testing.TB, probes ...string) {
	t.Helper()
	if err := check(); err != nil {
		testwasm.Unavailable(t, "%v", err)
	}
	for _, probe := range probes {
		exit, err := shell.Command{Spec: confined, Script: probe, Dir: t.TempDir()}.Run(t.Context())
		if err != nil || exit != (shell.Exit{}) {
			testwasm.Unavailable(t, "the sandbox cannot run %q (%+v, %v)", probe, exit, err)
		}
	}
}
