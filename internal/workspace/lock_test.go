package workspace

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestBothKindsOfLockKeepOthersOut(t *testing.T) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	f := setUp(t, nil)
	for _, lock := range []func(context.Context) (func(), error){f.w.Lock, f.w.lockByFile} {
		unlock, err := lock(t.Context())
		f.must(err)
		briefly, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := lock(briefly); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second holder got %v", err)
		}
		cancel()
		unlock()
		unlock, err = lock(t.Context())
		f.must(err)
		unlock()
	}
}
