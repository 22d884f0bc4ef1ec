package attach

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// A hook that fails cannot say so in the journal. It leaves a file in missedDir, which the next
// hook or command moves there.
const (
	missedDir = "missed"
	// maxMissed bounds those files. More would say nothing new.
	maxMissed = 100
)

type missed struct {
	Thread string `json:"thread"`
	Gap    string `json:"gap"`
}

// maxCause is how much of a failure's cause is noted.
const maxCause = 200

func (p *Place) noteMissed(agent string, e event, cause error) error {
	return p.noteGap(agent, e, fmt.Sprintf("A hook of %s was missed at %s (%s), so changes may be missing from the record, or be attributed to the wrong turn.",
		agent, time.Now().UTC().Format(time.RFC3339), printable.Line(cause.Error(), maxCause)))
}

func (p *Place) noteGuardFailure(agent string, e event, cause error) error {
	return p.noteGap(agent, e, fmt.Sprintf("The guard did not check a call of %s in full: %s.", agent, printable.Line(cause.Error(), maxCause)))
}

func (p *Place) noteGap(agent string, e event, gap string) error {
	dir := p.path(missedDir)
	if waiting, _ := os.ReadDir(dir); len(waiting) >= maxMissed {
		return nil
	}
	name := fmt.Sprintf("%d-%s.json", time.Now().UnixNano(), rand.Text()[:8])
	return writeJSON(filepath.Join(dir, name), missed{Thread: record.ThreadName(agent, e.Session), Gap: gap})
}

func (p *Project) journalMissed(ctx context.Context) error {
	// Without the directory, nothing was missed.
	files, _ := os.ReadDir(p.path(missedDir))
	for _, file := range slices.DeleteFunc(files, func(f os.DirEntry) bool { return filepath.Ext(f.Name()) != ".json" }) {
		path := filepath.Join(p.path(missedDir), file.Name())
		content, err := os.ReadFile(path)
		if isMissing(err) {
			// Another hook has moved it.
			continue
		}
		var m missed
		if err != nil || json.Unmarshal(content, &m) != nil {
			m.Gap = "A hook was missed, and the note of why cannot be read."
		}
		noted, err := p.turns.NoteMissed(ctx, m.Thread, m.Gap)
		if err != nil || !noted {
			return err
		}
		if err := os.Remove(path); err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}

// lastMissed returns the newest missed hook since a thread's last turn began, or "".
func lastMissed(tx *journal.Snapshot) (gap string) {
	run, _ := tx.Run(tx.P.Runs)
	for _, e := range tx.Within(span.Of(run.FirstSeq, tx.P.Head), record.TypeScan) {
		if scan := journal.Data[record.Scan](tx, e); scan.Missed {
			gap = scan.Gap
		}
	}
	return gap
}
