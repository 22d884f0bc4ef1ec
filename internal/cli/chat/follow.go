package chat

import (
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// shown is how many messages of the history are shown.
	shown = 200
	// page is the most entries that the API gives at once.
	page = 500
	// brief is where a tool's arguments, its result and an event's payload are cut.
	brief = 200
)

// follow adds to an update what the journal has gained.
func (s *session) follow(ctx context.Context, u *update) error {
	status, err := s.client.Status(ctx, s.name)
	if err != nil {
		return err
	}
	for s.seen < status.LastSeq {
		last := min(s.seen+page, status.LastSeq)
		entries, err := s.client.Journal(ctx, s.name, service.JournalQuery{After: s.seen, Before: last + 1, Limit: page})
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := s.take(ctx, e, u); err != nil {
				return err
			}
			s.seen = e.Seq
		}
		s.seen = last
	}
	s.showEdits(ctx, u)
	s.status = status
	if status.OpenRun == 0 && status.Queued == 0 {
		// A message can also leave the queue without a run.
		clear(s.sent)
	}
	return nil
}

// data reads an entry's payload. One of a shape that this version does not know is
// shown with its fields empty, which beats ending the chat.
func data[T record.Payload](e journal.Entry) (payload T) {
	_ = json.Unmarshal(e.Data, &payload)
	return payload
}

func (s *session) take(ctx context.Context, e journal.Entry, u *update) error {
	add := func(l line) { u.lines = append(u.lines, l) }
	entryType, _ := record.ParseType(e.Type)
	if entryType != record.TypeFileChange && entryType != record.TypeScan || e.Run != s.edits.run {
		s.showEdits(ctx, u)
	}
	switch entryType {
	case record.TypeFileChange, record.TypeScan:
		s.noteEdit(e)
	case record.TypeTrigger:
		event := data[record.Trigger](e)
		l := eventLine(event.TriggerType, event.Text())
		if s.sent[event.EventID] {
			l.kind = own
		}
		add(l)
	case record.TypeToolCall:
		s.spoken = e.Seq
		call := data[record.ToolCall](e)
		if call.Text != "" {
			add(say(reply, "%s", call.Text))
		}
		add(say(tool, "→ %s %s", printable.Line(call.Tool, brief), printable.Line(string(call.Args), brief)))
	case record.TypeToolResult:
		result, mark := data[record.ToolResult](e), "←"
		if result.IsError {
			mark = "← failed:"
		}
		add(say(tool, "%s %s", mark, printable.Line(result.Content(), brief)))
	case record.TypeEffect:
		add(say(tool, "↗ %s", printable.Line(data[record.EffectSent](e).Description, brief)))
	case record.TypeApproval:
		if a := data[record.Approval](e); a.Decision != "" {
			add(say(note, "%s: %s%s.", a.Tool, a.Decision, by(a.Actor)))
		}
	case record.TypeReply:
		s.spoken = e.Seq
		r := data[record.Reply](e)
		delete(s.sent, r.EventID)
		add(say(reply, "%s", r.Response))
		if r.Warning != "" {
			add(say(warning, "%s", r.Warning))
		}
	case record.TypeFailure:
		s.spoken = e.Seq
		f := data[record.Failure](e)
		delete(s.sent, f.EventID)
		if f.ErrorType == record.FailureInterrupted {
			add(say(warning, "The run was interrupted. /undo takes back what it did."))
		} else {
			add(say(failure, "the run failed: %s\n/retry sends the prompt again, and /undo takes it back.", f.Error))
		}
	case record.TypeRewind:
		return s.rewound(ctx, e, u)
	}
	return nil
}

func by(who string) string {
	if who == "" || who == actor {
		return ""
	}
	return " by " + who
}

func (s *session) rewound(ctx context.Context, e journal.Entry, u *update) error {
	history, err := s.history(ctx, e.Seq)
	if err != nil {
		return err
	}
	u.history, u.since = history, len(u.lines)
	if s.applied[e.ID] {
		delete(s.applied, e.ID)
		return nil
	}
	r, now := data[record.Rewind](e), "is now empty."
	if len(history) > 0 {
		now = "now ends with: " + printable.Line(history[len(history)-1].text, quoted)
	}
	u.lines = append(u.lines, say(warning, "%s applied %s (%s) elsewhere. The conversation %s", r.Actor, r.Operation, r.Mode, now))
	return nil
}

// history returns the live messages up to an entry. It is never nil.
func (s *session) history(ctx context.Context, through int64) ([]line, error) {
	messages, err := s.client.Conversation(ctx, s.name, "", shown+1)
	lines := []line{}
	if len(messages) > shown {
		lines, messages = append(lines, say(note, "Earlier messages are in: unstitch logs %s", render.ShellWord(s.name))), messages[1:]
	}
	for _, m := range messages {
		switch {
		case m.Seq > through:
		case m.Role == "user":
			lines = append(lines, eventLine(m.Trigger, m.Content))
		case m.Role == "assistant":
			lines = append(lines, say(reply, "%s", m.Content))
		default:
			lines = append(lines, say(note, "%s", m.Content))
		}
	}
	return lines, err
}

func eventLine(trigger, text string) line {
	if trigger == record.TriggerManual || trigger == "" {
		l := say(prompt, "%s", text)
		l.typed = true
		return l
	}
	return say(prompt, "[%s] %s", trigger, printable.Line(text, brief))
}
