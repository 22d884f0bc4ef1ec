package toolcall

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxUnwritten is how many of the files that a call read are recorded although no
// run wrote them. Those that one did are all recorded.
const maxUnwritten = 100

// errEnded refuses a step of a call that has ended, or whose run has.
var errEnded = fault.New(fault.InvalidState, "the call has already ended")

// Call is one attempt at a journaled tool_call.
type Call struct {
	env        *Env
	owner      *record.Process
	deployment *manifest.Deployment
	run        int64
	index      int
	asked      record.ToolCall
	askedAt    time.Time
	binding    manifest.Binding
	claim      *record.Claim
	// receivers holds the processes that the call has sent a message to.
	receivers []*record.Process
}

// work is all that a call commits.
type work struct {
	result   record.ToolResult
	writes   []record.Write
	messages []record.Sent
	read     []tree.Read
	changes  []tree.Change
	contents workspace.Contents
	staged   record.Placement
	site     tree.Site
}

// Load returns a call of the open run, whose deployment is d.
func Load(env *Env, tx *journal.Snapshot, d *manifest.Deployment, index int) (*Call, error) {
	open := tx.P.Open
	e, ok := tx.Find(tx.P.CallID(open.Number, index))
	if !ok {
		return nil, fault.New(fault.Corrupt, "run %d has no call number %d", open.Number, index)
	}
	return &Call{
		env: env, owner: tx.P, deployment: d, run: open.Number, index: index,
		asked: journal.Data[record.ToolCall](tx, e), askedAt: e.Timestamp,
	}, nil
}

// Receivers returns the processes to which the call committed a message, as they were then.
func (c *Call) Receivers() []*record.Process { return c.receivers }

// Run makes the call and commits it, unless it has to wait for approval; then it
// reports that. Whatever the tool does wrong is its result, so after an
// error the call can be tried again.
func (c *Call) Run(ctx context.Context) (waits bool, err error) {
	refused := c.check()
	if refused == nil {
		waits, refused, err = c.gate(ctx)
	}
	switch {
	case err != nil || waits:
	case refused != nil:
		err = c.Fail(ctx, refused)
	default:
		err = c.attempt(ctx)
	}
	if errors.Is(err, errEnded) {
		return false, nil
	}
	return waits, err
}

// Fail ends the call with an error as its result, and none of its writes.
func (c *Call) Fail(ctx context.Context, why error) error {
	err := c.commit(ctx, c.failure(why))
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

func (c *Call) failure(why error) *work {
	return &work{result: record.ToolResult{Tool: c.asked.Tool, Result: record.Quote(fault.Explain(why)), Text: true, IsError: true}}
}

func (c *Call) attempt(ctx context.Context) error {
	if c.binding.Plugin.Files == manifest.None {
		w, err := c.execute(ctx, nil)
		if err != nil {
			return err
		}
		return c.finish(ctx, w)
	}
	ws, err := c.env.Files.Workspace(c.deployment)
	if fault.Transient(err) {
		return err
	} else if err != nil {
		return c.Fail(ctx, err)
	}
	defer func() { _ = ws.Close() }()
	return c.attemptIn(ctx, ws)
}

// execute runs the tool over its overlays, and collects what it did.
func (c *Call) execute(ctx context.Context, overlay *workspace.Overlay) (*work, error) {
	s := &sandbox{
		env: c.env, name: c.owner.Name, context: c.deployment.Manifest.Context, Binding: c.binding,
		seed: seed(c.owner.CallID(c.run, c.index)), book: c, hops: c.owner.Open.Hops,
		isolated: c.owner.Fork != nil && c.owner.Fork.NoEffects,
	}
	output, err := s.execute(ctx, c.asked.Args, overlay, c.askedAt)
	if s.broken != nil {
		return nil, s.broken
	}
	w := &work{writes: s.writes, messages: s.messages}
	if err == nil && overlay != nil {
		if w.changes, w.contents, err = overlay.Changes(); err == nil {
			err = checkPaths(w.changes)
		}
	}
	switch {
	case err != nil:
		w = c.failure(err)
	case strictjson.Check(output) == nil && !guest.IsText(c.binding.Plugin, c.binding.Tool, output):
		w.result = record.ToolResult{Tool: c.asked.Tool, Result: output}
	default:
		w.result = record.ToolResult{Tool: c.asked.Tool, Result: record.Quote(string(output)), Text: true}
	}
	// The model sees an error too, so what a failed call read still counts.
	w.result.Reads = s.reads
	if overlay != nil {
		w.read = overlay.Reads()
	}
	return w, nil
}

// checkPaths keeps a tool from writing what a host might load. Another agent's
// manifest or plugin can lie in the workspace, unknown to this one's.
func checkPaths(changes []tree.Change) error {
	for _, change := range changes {
		if ext := strings.ToLower(path.Ext(change.Path)); (ext == ".agent" || ext == ".wasm") && (change.Before.IsFile() || change.After.IsFile()) {
			return fault.New(fault.WriteDenied, "%s cannot be written: tools may not change manifests or plugins", change.Path)
		}
	}
	return nil
}

// finish commits the work. If a receiver's queue refuses it, that is the result.
func (c *Call) finish(ctx context.Context, w *work) error {
	err := c.commit(ctx, w)
	if fault.Is(err, fault.QueueFull) {
		return c.Fail(ctx, err)
	}
	return err
}

func (c *Call) commit(ctx context.Context, w *work) error {
	var receivers []*record.Process
	err := c.env.Store.Write(ctx, c.owner.Name, func(tx *journal.Tx) (err error) {
		if err := c.fence(tx); err != nil {
			return err
		}
		result := w.result
		result.Reads = slices.Concat(result.Reads, fileReads(tx, w.read))
		// Responses are redacted on their way in.
		if len(c.binding.Plugin.HTTP) > 0 && bytes.Contains(result.Result, []byte(secret.Redacted)) {
			process.NoteRedaction(tx)
		}
		if result.IsError {
			c.settleEffects(tx, nil)
		} else {
			c.settleEffects(tx, result.Result)
		}
		if receivers, err = c.write(tx, w); err != nil {
			return err
		}
		return process.EndCall(tx, c.index, result)
	})
	if err == nil {
		c.receivers = receivers
	}
	return err
}

// write journals the call's writes as one batch, and returns the processes
// that got a message.
func (c *Call) write(tx *journal.Tx, w *work) (receivers []*record.Process, err error) {
	first := tx.P.Head + 1
	batch := func() int64 {
		if tx.P.Head < first {
			return 0
		}
		return first
	}
	for _, write := range w.writes {
		write.Batch = batch()
		tx.Append(c.run, write)
	}
	files := process.StagedFiles{Changes: w.changes, Contents: w.contents, Placement: w.staged}
	if err := process.CommitFiles(tx, c.run, record.FileChange{Batch: batch(), Site: w.site}, files); err != nil {
		return nil, err
	}
	for _, message := range w.messages {
		message.Batch = batch()
		reached, err := process.Publish(tx, message)
		if err != nil {
			return nil, err
		}
		for _, receiver := range reached {
			if !slices.Contains(receivers, receiver) {
				receivers = append(receivers, receiver)
			}
		}
	}
	return receivers, nil
}

// fileReads names, for each version read, the change that a run made to give it.
func fileReads(tx *journal.Tx, files []tree.Read) []record.Read {
	var reads []record.Read
	unwritten := 0
	for _, f := range files {
		read := record.Read{Path: f.Path, Hash: f.Hash}
		// A person's edit or a merge leaves the run's work in the file, so it counts.
		if author, ok := tx.FileAuthor(f.Path); ok {
			read.Seq = author.Seq
		} else if unwritten++; unwritten > maxUnwritten {
			continue
		}
		reads = append(reads, read)
	}
	return reads
}
