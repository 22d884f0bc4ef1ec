// Package tools owns a tool call as a transaction: its guards, its approval, its effects
// in the ledger, its hold and its reverse. These know nothing of HTTP or wasm. An executor
// runs the tool within a session, which keeps the tool's writes until the call commits, and
// journals each effect before it leaves.
//
// Start with call.go. The package knows nothing of Temporal.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// session is one attempt at running one tool: what it may do, and what it has done.
type session struct {
	env  *Env
	name string
	manifest.Binding
	manifest *manifest.Manifest
	// approved is set if a person has agreed to the call.
	approved *record.Approval
	// facts holds what templates can refer to beside the arguments.
	facts template.Scope
	// id and now give a retried call the same random bytes and the same clock.
	id  uuid.UUID
	now time.Time
	// files is the workspace, if the plugin has a grant for it.
	files *workspace.Overlay
	// ledger is nil for a tool that may have no effects.
	ledger ledger
	// readOnly names what the tool is run as, if that may write nothing.
	readOnly string
	// isolated reports a fork that may not reach other processes.
	isolated bool
	hops     int

	// note and images are what a server gave beside its result.
	note   string
	images [][]byte

	writes   []record.Write
	written  int
	reads    []record.Read
	messages []record.Sent
	// sent holds what came of the requests that were effects.
	sent []attempted
	// readStatus is the HTTP status of the last request that only read, or zero.
	readStatus int
	// broken is a failure of ours rather than of the tool, for which the call is tried again.
	broken error
}

// run runs the tool, over an overlay of a workspace unless that is nil. Failed is the tool's
// own error. The caller closes the session.
func (s *session) run(ctx context.Context, ws *workspace.Workspace, args json.RawMessage) (output []byte, failed, err error) {
	if ws != nil {
		s.files = ws.Overlay(s.Plugin.Files == manifest.Write && s.readOnly == "")
	}
	output, failed = executorFor(s.Binding).run(ctx, s, args)
	return output, failed, cmp.Or(ctx.Err(), s.broken)
}

func (s *session) close() {
	if s.files != nil {
		_ = s.files.Close() // It only lets go of files that were read.
	}
}

// openWorkspace returns a deployment's workspace, or nil if a plugin has no grant for it.
// Failed is an error that another attempt would meet too.
func (env *Env) openWorkspace(d *manifest.Deployment, plugin manifest.Plugin) (ws *workspace.Workspace, failed, err error) {
	if plugin.Files == manifest.None || d.Manifest.Workspace == nil {
		return nil, nil, nil
	}
	ws, err = env.Files.Workspace(d)
	if fault.Transient(err) {
		return nil, nil, err
	}
	return ws, err, nil
}

// runReadOnly is run for a tool that leaves nothing to commit.
func (s *session) runReadOnly(ctx context.Context, d *manifest.Deployment, args json.RawMessage) (result json.RawMessage, failed, err error) {
	ws, failed, err := s.env.openWorkspace(d, s.Plugin)
	if failed != nil || err != nil {
		return nil, failed, err
	}
	if ws != nil {
		defer func() { _ = ws.Close() }()
	}
	defer s.close()
	output, failed, err := s.run(ctx, ws, args)
	result, _ = s.asJSON(output)
	return result, failed, err
}

// asJSON returns a tool's output as a JSON value, and reports whether that took quoting.
func (s *session) asJSON(output []byte) (value json.RawMessage, quoted bool) {
	if strictjson.Check(output) == nil && !guest.IsText(s.Plugin, s.Tool, output) {
		return output, false
	}
	return record.Quote(string(output)), true
}

// noteIfTransient returns err. If it is transient, it also marks the session as broken.
func (s *session) noteIfTransient(err error) error {
	if fault.Transient(err) {
		s.broken = err
	}
	return err
}

// read reads the journal. The plugin's own timeout does not cut that short, since it would
// pass for a failure of ours.
func (s *session) read(ctx context.Context, fn func(*journal.Tx) error) error {
	return s.noteIfTransient(s.env.Store.Read(context.WithoutCancel(ctx), s.name, fn))
}

func (s *session) write(ctx context.Context, fn func(*journal.Tx) error) error {
	return s.noteIfTransient(s.env.Store.Write(context.WithoutCancel(ctx), s.name, fn))
}
