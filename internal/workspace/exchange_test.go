//go:build linux || darwin

package workspace

import (
	"os"
	"testing"
)

func TestAReplacedFileIsNeverAbsent(t *testing.T) {
	for n, reached := 0, true; reached; n++ {
		f, changes, _ := staged(t)
		reached = f.placeUntil(n, changes, func() {
			content, err := os.ReadFile(f.path("edit"))
			if string(content) != "1" && string(content) != "2" {
				t.Errorf("step %d: read %q, %v", n, content, err)
			}
		})
	}
}

// Most editors save by renaming a new file over the old.
func TestASaveByRenameAtAnyStepIsNeverLost(t *testing.T) {
	for n, reached := 0, true; reached; n++ {
		f, changes, _ := staged(t)
		reached = f.placeUntil(n, changes, func() {
			f.save("draft", "mine")
			f.must(os.Rename(f.path("draft"), f.path("edit")))
		})
		displaced, err := f.w.Place("op", changes, f.blobs)
		f.must(err)
		reported := len(displaced) == 1 && string(displaced[0].Content) == "mine"
		stands := f.snapshot(f.dir)["edit"] == "mine"
		if reached && reported == stands {
			t.Errorf("step %d: the save is reported: %v, and stands: %v", n, reported, stands)
		}
	}
}
