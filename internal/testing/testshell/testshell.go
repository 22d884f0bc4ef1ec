// Package testshell skips the tests that need bubblewrap where it does not work.
package testshell

import (
	"context"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/toolcall/shell"
)

var check = sync.OnceValue(func() error {
	return shell.Check(context.Background(), &manifest.Shell{Sandbox: manifest.Bubblewrap}, "")
})

// Need skips the test unless bubblewrap works. With UNSTITCH_TEST_ALL=1 it fails it instead.
func Need(t testing.TB) {
	t.Helper()
	if err := check(); err != nil {
		testwasm.Unavailable(t, "%v", err)
	}
}
