package tools

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// The search for a file's last read goes back this many entries, a page at a time.
const (
	readsRemembered = 512
	readsPage       = 16
)

// checkOverwrite refuses a write_file of a file that someone else has changed since the
// model last read it. The other file tools name the text that they replace.
func (c *Call) checkOverwrite(ctx context.Context, changes []tree.Change) (refused, err error) {
	i := slices.IndexFunc(changes, func(change tree.Change) bool { return change.Before.IsFile() })
	if i < 0 || !c.isFileTool(c.asked.Tool, "write_file") {
		return nil, nil
	}
	change := changes[i]
	err = c.env.Store.Read(ctx, c.owner.Name, func(tx *journal.Tx) error {
		seq, hash := c.lastRead(tx.Snapshot, change.Path)
		if seq != 0 && changedByOthers(tx.Snapshot, change, seq, hash) {
			refused = fault.New(fault.FileConflict, "someone else has changed %s since you read it", change.Path).
				WithHint("It was not written. Read it again, and keep their change.")
		}
		return nil
	})
	return refused, err
}

func (c *Call) isFileTool(name, export string) bool {
	binding, ok := c.deployment.Find(name)
	return ok && binding.Plugin.Wasm == "builtin:files" && binding.Tool.Export == export
}

// lastRead returns the seq of the latest live read_file of a path, and what it read.
func (c *Call) lastRead(tx *journal.Snapshot, path string) (seq int64, hash string) {
	dead := tx.Dead()[record.Conversation]
	for last := tx.P.Head; last > max(0, tx.P.Head-readsRemembered); last -= readsPage {
		page := span.Of(max(1, last-readsPage+1), last).Minus(dead)
		for _, e := range slices.Backward(tx.Within(page, record.TypeToolResult)) {
			result := journal.Data[record.ToolResult](tx, e)
			i := slices.IndexFunc(result.Reads, func(read record.Read) bool { return read.Path == path })
			if i >= 0 && !result.IsError && c.isFileTool(result.Tool, "read_file") {
				return e.Seq, result.Reads[i].Hash
			}
		}
	}
	return 0, ""
}

// changedByOthers reports whether the process's own changes since seq fail to lead from the
// content that it read then to the one that is being replaced.
func changedByOthers(tx *journal.Snapshot, replacing tree.Change, seq int64, hash string) bool {
	for _, e := range tx.FileHistory(replacing.Path, seq) {
		own := journal.Data[record.FileChange](tx, e)
		if own.Before.Hash != hash {
			return true
		}
		hash = own.After.Hash
	}
	return replacing.Before.Hash != hash
}
