package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// Entry prints an entry on one line, with a text that says what it holds. The columns
// are fixed, so that lines which come later still fit.
func (p Page) Entry(e journal.Entry, text string) {
	if e.Undone {
		text = "[undone] " + text
	}
	p.Linef("%s", strings.TrimRight(fmt.Sprintf("%s  %-15s  %-7s  %-17s  %s", Time(e.Timestamp), ID(e.ID), Run(e.Run), e.Type, text), " "))
}

// Gist returns what an entry holds, in words where its type has them.
func Gist(e journal.Entry) string {
	kind, _ := record.ParseType(e.Type)
	if gist, ok := gists[kind]; ok {
		if text, err := gist(e.Data); err == nil {
			return text
		}
	}
	return Value(e.Data)
}

func of[T any](gist func(T) string) func(json.RawMessage) (string, error) {
	return func(data json.RawMessage) (string, error) {
		var payload T
		err := json.Unmarshal(data, &payload)
		return gist(payload), err
	}
}

var gists = map[record.Type]func(json.RawMessage) (string, error){
	record.TypeTransition: of(func(t record.Transition) string { return fmt.Sprintf("%s -> %s (%s)", t.From, t.To, t.Reason) }),
	record.TypeTrigger: of(func(t record.Trigger) string {
		return strings.TrimSpace(t.TriggerType+" "+t.EventType) + ": " + t.Text()
	}),
	record.TypeStart:    of(func(s record.Start) string { return "event " + s.EventID }),
	record.TypeToolCall: of(func(c record.ToolCall) string { return c.Tool + " " + Value(c.Args) }),
	record.TypeWrite: of(func(w record.Write) string {
		switch {
		case w.Deleted:
			return fmt.Sprintf("%s deleted (%s)", w.Key, w.Source)
		case w.Plugin != "":
			return fmt.Sprintf("variable %s of %s set (%s)", w.Key, w.Plugin, w.Source)
		}
		return fmt.Sprintf("%s = %s (%s)", w.Key, Value(w.Value), w.Source)
	}),
	record.TypeFileChange: of(func(c record.FileChange) string { return Change(c.Change) }),
	record.TypeEffect:     of(func(e record.EffectSent) string { return e.Tool + ": " + e.Description }),
	record.TypeEffectUpdate: of(func(u record.EffectUpdate) string {
		return strings.Join(strings.Fields(fmt.Sprint(ID(u.ID.String()), " ", u.Step, " ", u.Description, " ", by(u.Actor), " ", u.Note)), " ")
	}),
	record.TypeToolResult: of(func(r record.ToolResult) string {
		if r.IsError {
			return r.Tool + " failed: " + r.Content()
		}
		return r.Tool + ": " + r.Content()
	}),
	record.TypeReply:   of(func(r record.Reply) string { return r.Response }),
	record.TypeFailure: of(func(f record.Failure) string { return f.ErrorType + ": " + f.Error }),
	record.TypeCheckpoint: of(func(c record.Checkpoint) string {
		return printable.Count(c.Runs, "run") + ", " + printable.Count(c.Rewinds, "rewind") + ", " + printable.Count(c.Messages, "message")
	}),
	record.TypeRewind: of(func(r record.Rewind) string {
		return fmt.Sprintf("%s (%s) %s: target %s, %s", r.Operation, r.Mode, by(r.Actor), cmp.Or(ID(r.TargetEntryID), "none"), printable.Count(r.EntriesAffected, "entry"))
	}),
	record.TypeRewindRejected: of(func(r record.RewindRejected) string { return r.Code + ": " + r.Message }),
	record.TypeAPIRequest: of(func(r record.APIRequest) string {
		return fmt.Sprintf("%s %s %d %s", r.Method, r.Route, r.Status, by(r.Actor))
	}),
	record.TypeApproval: of(func(a record.Approval) string {
		return fmt.Sprintf("%s %s %s %s", a.Tool, cmp.Or(a.Decision, "waits"), by(a.Actor), a.Note)
	}),
	record.TypeSent: of(func(s record.Sent) string { return s.Topic + ": " + s.Text }),
	record.TypeScan: of(scanGist),
}

func scanGist(s record.Scan) string {
	if s.Gap != "" {
		return s.Gap
	}
	if s.Command {
		return "the workspace is saved, and a command starts"
	}
	what, names := "changed by someone else: ", s.Edited
	if len(s.Ignored) > 0 {
		what, names = "ignored, so not scanned: ", s.Ignored
	}
	for _, unsaved := range s.Unsaved {
		what, names = "changed but not saved: ", append(names, fmt.Sprintf("%s (%s)", unsaved.Path, unsaved.Why))
	}
	if s.More > 0 {
		names = append(names, fmt.Sprintf("and %d more", s.More))
	}
	return what + strings.Join(names, ", ")
}

func by(actor string) string {
	if actor == "" {
		return ""
	}
	return "by " + actor
}

// Change says what happened to a path.
func Change(c tree.Change) string {
	switch {
	case c.Before.Absent():
		return "created " + c.Path
	case c.After.Absent():
		return "deleted " + c.Path
	}
	return "changed " + c.Path
}
