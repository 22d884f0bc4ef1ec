package workspace

import (
	"os"
	"testing"
)

func TestAFileThatChangedSinceItWasListedIsReadWhole(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	if err := root.WriteFile("f", []byte("listed"), 0o600); err != nil {
		t.Fatal(err)
	}
	info, err := root.Lstat("f")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"listed", "", "less", "more than was listed"} {
		if err := root.WriteFile("f", []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := walked{"f", root, info}.readFile(nil)
		if string(got) != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
