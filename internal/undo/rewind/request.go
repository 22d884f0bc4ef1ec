// Package rewind owns the planner: a journal and a request go in, and a plan comes
// out. It changes nothing, and knows nothing of Temporal, SQL or the workspace: for
// files it gives each path's history, which the caller holds against the disk.
package rewind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// The modes. Fresh is the host's own, for a start that forgets.
const (
	Both             = "both"
	ConversationOnly = "conversation_only"
	CodeOnly         = "code_only"
	FilesOnly        = "files_only"
	Summarize        = "summarize"
	Fresh            = "fresh"
)

// Modes lists those that a request may name.
var Modes = []string{Both, ConversationOnly, CodeOnly, FilesOnly, Summarize}

// planesOf holds the planes on which an operation leaves something to take back.
var planesOf = map[string][]record.Plane{
	Both:             {record.Conversation, record.State, record.Files, record.Effects},
	ConversationOnly: {record.Conversation},
	CodeOnly:         {record.State, record.Files, record.Effects},
	FilesOnly:        {record.Files},
	Summarize:        {record.Conversation},
	Fresh:            {record.Conversation, record.State},
}

// The bounds on a request.
const (
	DefaultWait = time.Minute
	MaxWait     = 24 * time.Hour
	MaxRequest  = 64 << 10
	MaxNote     = 4 << 10
	MaxName     = 200
)

// Parse reads the body of an operation, and checks it.
func Parse(operation string, body []byte) (wire.Request, error) {
	req := wire.Request{Operation: operation}
	if len(body) > MaxRequest {
		return req, fault.New(fault.TooLarge, "the request is over %d KiB", MaxRequest>>10)
	}
	if err := strictjson.Decode(body, &req); err != nil {
		return req, err
	}
	return req, Check(req)
}

// Check reports a request that makes no sense, whatever the journal holds.
func Check(req wire.Request) error {
	if !wire.IsOperation(req.Operation) {
		return fault.New(fault.MissingField, "the operation is empty").WithHint("Make one with Rewind, Revert, Undo or Redo.")
	}
	if err := checkFields(req); err != nil {
		return err
	}
	if err := cmp.Or(checkFilter(req), checkPaths(req)); err != nil {
		return err
	}
	invalid := func(format string, args ...any) *fault.Error { return fault.New(fault.InvalidField, format, args...) }
	switch mode := Mode(req); {
	case !slices.Contains(Modes, mode):
		return invalid("there is no mode %.40q", mode).WithHint("Use one of: %s.", strings.Join(Modes, ", "))
	case req.Operation == wire.Undo && mode != Both && mode != ConversationOnly:
		return invalid("undo cannot take the mode %s", mode).WithHint("Use both or conversation_only, or revert the run.")
	case req.Count != nil && *req.Count < 1:
		return invalid("the count is %d", *req.Count).WithHint("Undo one turn or more.")
	case !slices.Contains([]string{"", "refuse", "keep", "overwrite"}, req.Conflicts):
		return invalid("conflicts cannot be %.40q", req.Conflicts).WithHint("Use refuse, keep or overwrite.")
	case req.WaitTimeout != nil && (*req.WaitTimeout < 0 || *req.WaitTimeout > MaxWait.Seconds()):
		return invalid("wait_timeout is out of range").WithHint("Give 0 to %.0f seconds.", MaxWait.Seconds())
	case len(req.Actor) > MaxName || len(req.RequestID) > MaxName || len(req.Ticket) > MaxName || len(req.Traceparent) > MaxName:
		return invalid("actor, request_id and traceparent hold at most %d bytes", MaxName)
	case len(req.Note) > MaxNote:
		return fault.New(fault.TooLarge, "the note is over %d KiB", MaxNote>>10)
	case !req.Rerun && (len(req.Except) > 0 || req.RepeatEffects):
		return invalid("except and repeat_effects belong to rerun").WithHint("Ask for rerun too, or leave them out.")
	case req.Rerun && (mode == Summarize || mode == FilesOnly):
		return invalid("the mode %s undoes no event, so there is none to run again", mode)
	case (req.Operation == wire.Rewind || req.Operation == wire.Revert) && len(targets(req)) == 0 && !Filters(req):
		return fault.New(fault.MissingField, "target_entry_id is missing").WithHint("%s", targetForms)
	}
	return nil
}

func checkFields(req wire.Request) error {
	takes := func(operations ...string) bool { return slices.Contains(operations, req.Operation) }
	for _, f := range []struct {
		name         string
		given, taken bool
	}{
		{"target_entry_id", req.TargetEntryID != "", takes(wire.Rewind, wire.Revert)},
		{"targets", len(req.Targets) > 0, takes(wire.Revert)},
		{"paths", req.Paths != nil, takes(wire.Rewind, wire.Revert)},
		{"count", req.Count != nil, takes(wire.Undo)},
		{"mode", req.Mode != "", takes(wire.Rewind, wire.Revert, wire.Undo)},
		{"effects", len(req.Effects) > 0, takes(wire.Compensate)},
		{"dry_run", req.DryRun, !takes(wire.Compensate)},
		{"threads", req.Threads != "", takes(wire.Revert, wire.Compensate)},
		{"deployment, since, until or matching", Filters(req), takes(wire.Revert)},
		{"project", req.Project, !takes(wire.Compensate) && req.Threads == ""},
		{"tool", req.Tool != "", takes(wire.Compensate, wire.Revert)},
	} {
		if f.given && !f.taken {
			return fault.New(fault.InvalidField, "%s takes no %s", req.Operation, f.name).WithHint("Leave it out.")
		}
	}
	return nil
}

// Mode returns a request's mode, or the default.
func Mode(req wire.Request) string {
	if len(req.Paths) > 0 {
		return cmp.Or(req.Mode, FilesOnly)
	}
	return cmp.Or(req.Mode, Both)
}

// Wait returns how long a request waits for the run in flight.
func Wait(req wire.Request) time.Duration {
	if req.WaitTimeout == nil {
		return DefaultWait
	}
	return time.Duration(*req.WaitTimeout * float64(time.Second))
}

func targets(req wire.Request) []string {
	if req.TargetEntryID == "" {
		return req.Targets
	}
	return append([]string{req.TargetEntryID}, req.Targets...)
}

// Meaning returns a digest of what a request asks for, without who asks or how long they
// wait. Two requests with one request_id must agree on it.
func Meaning(req wire.Request) string {
	count := countOf(req)
	what := fmt.Sprintf("%s %q %d %s %q %v %v", req.Operation, targets(req), count, Mode(req), req.Paths, req.WithDependents, req.Cascade)
	how := fmt.Sprintf("%v %s %v %q %v", req.Compensate, cmp.Or(req.Conflicts, "refuse"), req.Rerun, req.Except, req.RepeatEffects)
	filter := fmt.Sprintf("%q %d %d %d %q", req.Threads, req.Deployment, req.Since.Unix(), req.Until.Unix(), req.Matching)
	if tool := FilterOf(req).Tool; tool != "" {
		filter += " " + tool
	}
	if req.Project {
		what += " project"
	}
	return tree.Hash(fmt.Appendln(nil, what, how, filter))
}

// countOf returns how many turns an undo takes out.
func countOf(req wire.Request) int {
	if req.Count == nil {
		return 1
	}
	return *req.Count
}
