package workspace

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// countdown is a context that ends once it has been asked a number of times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestASearchOutOfTimeGivesTheMatchesSoFar(t *testing.T) {
	f := setUp(t, files{"a": "x\nx\n", "b/a": "x\n", "c": "x\n"})
	seen := map[int]bool{}
	for left := range 20 {
		found, err := f.overlay(false).FS().(Files).Search(&countdown{t.Context(), left}, SearchQuery{Pattern: "x"})
		f.must(err)
		seen[len(found.Matches)] = true
		if len(found.Matches) < 4 && (!found.Truncated || !strings.HasPrefix(found.Note, "Time ran out at")) {
			t.Errorf("an incomplete search does not say so: %+v", found)
		}
	}
	if len(seen) != 5 {
		t.Errorf("the numbers of matches were %v", seen)
	}
}

// BenchmarkSearch looks for a word in 20,000 files of 4 KiB, beside grep.
func BenchmarkSearch(b *testing.B) {
	dir := b.TempDir()
	for i := range 20_000 {
		name := filepath.Join(dir, fmt.Sprint(i/100), fmt.Sprint(i, ".go"))
		text := strings.Repeat(fmt.Sprintf("\tif err := handle(ctx, entry%d); err != nil { // then end\n", i), 70)
		if i%1000 == 0 {
			text += "needle\n"
		}
		if os.MkdirAll(filepath.Dir(name), dirMode) != nil || os.WriteFile(name, []byte(text), fileMode) != nil {
			b.Fatal("cannot write", name)
		}
	}
	w, err := Open(Config{Root: dir, Protect: []string{".env.*"}})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = w.Close() }()
	for _, c := range []struct{ pattern, flags string }{{"needle", "-rn"}, {"(?i)needle", "-rni"}} {
		b.Run(c.pattern, func(b *testing.B) {
			for b.Loop() {
				found, err := w.Overlay(false).FS().(Files).Search(b.Context(), SearchQuery{Pattern: c.pattern})
				if len(found.Matches) != 20 {
					b.Fatal(len(found.Matches), err)
				}
			}
		})
		b.Run("grep"+c.flags, func(b *testing.B) {
			for b.Loop() {
				if _, err := exec.Command("grep", c.flags, "needle", dir).Output(); err != nil {
					b.Skip(err)
				}
			}
		})
	}
}
