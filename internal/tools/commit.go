package tools

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxUnwritten is how many of the files that a call read are recorded although no
// run wrote them. Those that one did are all recorded.
const maxUnwritten = 100

// errOvertaken refuses a commit that would lose another's write.
var errOvertaken = fault.New(fault.InvalidState, "what the call read was changed before it could commit, each time that it was tried")

// work is all that a call commits.
type work struct {
	result   record.ToolResult
	images   [][]byte
	writes   []record.Write
	messages []record.Sent
	read     []tree.Read
	changes  []tree.Change
	contents workspace.Contents
	staged   record.Placement
	site     tree.Site
}

// collect returns what a session did. A tool that failed leaves no writes.
func (c *Call) collect(s *session, output []byte, failed error) *work {
	w := &work{writes: s.writes, messages: s.messages, result: record.ToolResult{Tool: c.asked.Tool}}
	w.result.Result, w.result.Text = s.asJSON(output)
	w.result.Note = s.note
	w.images = s.images
	if failed == nil && s.files != nil {
		w.changes, w.contents, failed = s.files.Changes()
	}
	failed = cmp.Or(failed, checkPaths(w.changes))
	if failed != nil {
		w = c.failure(failed)
	}
	// The model sees an error too, so what a failed call read still counts.
	w.result.Reads = s.reads
	if s.files != nil {
		w.read = s.files.Reads()
	}
	return w
}

func (c *Call) failure(why error) *work {
	return &work{result: record.ToolResult{Tool: c.asked.Tool, Result: record.Quote(fault.Explain(why)), Text: true, IsError: true}}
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

// commit journals the work and the result together. If a receiver's queue refuses it, that
// is the result.
func (c *Call) commit(ctx context.Context, w *work) error {
	var receivers []*record.Process
	err := c.env.Store.Write(ctx, c.name, func(tx *journal.Tx) (err error) {
		if err := c.fence(tx); err != nil {
			return err
		}
		if w.overtaken(tx) {
			return errOvertaken
		}
		result := w.result
		result.Reads = slices.Concat(result.Reads, fileReads(tx, w.read))
		for _, image := range w.images {
			result.Images = append(result.Images, record.Image{MediaType: http.DetectContentType(image), Hash: tx.PutBlob(image)})
		}
		// Responses are redacted on their way in.
		getsResponses := len(c.binding.Plugin.HTTP)+len(c.binding.Plugin.Databases) > 0 || c.binding.Server != nil
		if getsResponses && (bytes.Contains(result.Result, []byte(secret.Redacted)) || strings.Contains(result.Note, secret.Redacted)) {
			process.NoteRedaction(tx)
		}
		if result.IsError {
			c.closeEffects(tx, nil)
		} else {
			c.closeEffects(tx, result.Result)
		}
		if receivers, err = c.write(tx, w); err != nil {
			return err
		}
		return process.EndCall(tx, c.index, result)
	})
	if fault.Is(err, fault.QueueFull) {
		return c.Fail(ctx, err)
	}
	if err == nil {
		c.receivers = receivers
	}
	return err
}

// overtaken reports whether a key that the call read and then wrote was set meanwhile.
func (w *work) overtaken(tx *journal.Tx) bool {
	written := map[record.Key]bool{}
	for _, write := range w.writes {
		written[record.Key{Plugin: write.Plugin, Name: write.Key}] = true
	}
	return slices.ContainsFunc(w.result.Reads, func(read record.Read) bool {
		key := record.Key{Plugin: read.Plugin, Name: read.Key}
		return written[key] && tx.Pointer(key).Seq != read.Seq
	})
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
		author, written := tx.FileAuthor(f.Path)
		read.Seq = author.Seq
		if !written {
			unwritten++
		}
		if written || unwritten <= maxUnwritten {
			reads = append(reads, read)
		}
	}
	return reads
}
