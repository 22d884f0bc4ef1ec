package testjournal

import (
	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Call is what a run's one tool call does.
type Call struct {
	Writes []record.Write
	Sends  []record.Sent
	// Changes are already on disk, and Contents holds their versions by hash.
	Changes  []tree.Change
	Contents map[string][]byte
	// Effect adds a request that succeeded, and has no reverse.
	Effect bool
}

// Queue puts a person's message in the inbox.
func (p Process) Queue(text string) {
	p.T.Helper()
	p.Write(func(tx *journal.Tx) {
		_, err := process.Accept(tx, Said(text))
		p.Must(err)
	})
}

// Queued returns the texts of the events that wait, in order.
func (p Process) Queued() (texts []string) {
	p.T.Helper()
	p.Read(func(tx *journal.Tx) {
		for _, queued := range tx.Waiting(1000) {
			texts = append(texts, queued.Event.Text())
		}
	})
	return texts
}

// RunNext writes a whole run for the first event that waits, and returns its number.
func (p Process) RunNext(call Call) (run int64) {
	p.T.Helper()
	p.Write(func(tx *journal.Tx) {
		p.Must(process.OpenRun(tx, record.Start{}))
		run = tx.P.Runs
		tx.Append(run, record.ToolCall{Tool: "t"})
		if call.Effect {
			p.Must(process.AddEffect(tx, &record.Effect{ID: uuid.New(), Run: run, Exchange: record.Exchange{Outcome: record.Done}}))
		}
		for _, write := range call.Writes {
			tx.Append(run, write)
		}
		p.AppendFiles(tx, run, record.FileChange{}, call.Changes, call.Contents)
		for _, sent := range call.Sends {
			_, err := process.Publish(tx, sent)
			p.Must(err)
		}
		tx.Append(run, record.ToolResult{Tool: "t"})
		p.Reply(tx, "ok")
	})
	return run
}

// AppendFiles journals changes that are already on disk. Like gives their shared fields.
func (p Process) AppendFiles(tx *journal.Tx, run int64, like record.FileChange, changes []tree.Change, contents map[string][]byte) {
	p.Must(process.CommitFiles(tx, run, like, process.StagedFiles{Changes: changes, Contents: contents}))
	process.FilesPlaced(tx, "")
}

// Prune lets go of what lies before a horizon, and returns how many blobs that has freed.
func (p Process) Prune(horizon int64) (freed int64) {
	p.Write(func(tx *journal.Tx) { freed = tx.Prune(horizon, tx.Prunable(horizon), "") })
	more, err := p.Store.FinishPruning(p.T.Context(), p.Name, func(int64, int64) {})
	p.Must(err)
	return freed + more
}
