package turn

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Recording is the agent of the turns that no attached program takes.
const Recording = "record"

// noteRemoval makes a turn of a project's removal, if no call was in flight to take it. The next
// scan would otherwise take it for a person's edit, and free all that is saved.
func (rec Recorder) noteRemoval(ctx context.Context) error {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return err
	}
	var root string
	removed, err := undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (bool, error) {
		root = tx.Deployed().Manifest.Workspace.Path
		if !isEmpty(root) || len(claims(tx, agents)) > 0 {
			return false, nil
		}
		owner, _ := tx.Join(undo.ProjectIndexOwner(tx, agents))
		return len(owner.ScanIndex()["."]) > 0 && len(placedSince(tx, owner.ScanState().At)) == 0, nil
	})
	if err != nil || !removed {
		return err
	}
	if err := rec.Attach(ctx, Recording, root); err != nil {
		return err
	}
	call := ReportedCall{Key: "removal", Tool: "removal", Args: json.RawMessage("{}"), Writes: true}
	r := Report{Agent: Recording, Thread: "removals", Moment: CallEnded, Call: call}
	err = rec.Core.Store.WriteThread(ctx, r.Agent, r.Thread, func(tx *journal.Tx) error {
		return errors.Join(process.Hear(tx), r.beginTurn(tx, "(the project's directory was removed)", false), r.beginCall(tx))
	})
	if err != nil {
		return err
	}
	return rec.scan(ctx, r.scanRequest(), func(agent *journal.Tx, found *finding) error {
		tx, _ := agent.Join(record.ThreadName(r.Agent, r.Thread))
		return errors.Join(r.endCall(tx, found), process.CompleteRun(tx, record.Reply{}))
	})
}

func isEmpty(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	_, err = file.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
