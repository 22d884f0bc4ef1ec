package check

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// NeedsSymlinks skips a test where none can be made, as on Windows without the right to.
func NeedsSymlinks(t testing.TB) {
	t.Helper()
	link := filepath.Join(t.TempDir(), "link")
	// Wine reports success, and makes nothing.
	_ = os.Symlink("target", link)
	if _, err := os.Readlink(link); err != nil {
		t.Skip("no symlink can be made here")
	}
}

// NeedsModes skips a test of permission bits on Windows, which has none.
func NeedsModes(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes here")
	}
}

// NeedsUnlinking skips a test that removes an open file on Windows, which does not let it.
func NeedsUnlinking(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed here")
	}
}
