package attach

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// plainID matches the ids that can go into a command as they are.
var plainID = regexp.MustCompile(`^\w[\w-]*$`)

// Cut says how a program can be made to forget the turns that an operation has taken out of a
// thread. That is only possible for its last turns. It returns a sentence and a command, either
// of which may be empty.
func (p *Project) Cut(ctx context.Context, thread, operationID string) (advice, command string, err error) {
	var session string
	var first turnPlace
	possible, err := undo.Read(ctx, p.core, thread, func(tx *journal.Snapshot) (bool, error) {
		id, _ := journal.ParseID(operationID)
		op, _ := tx.Operation(id)
		undone := tx.RunsIn(op.Undid[record.Conversation], 0)
		if tx.P.Attached == nil || len(undone) == 0 {
			return false, nil
		}
		run, _ := tx.Run(undone[0])
		event, _ := tx.Event(run)
		later, _ := rewind.LastChange(tx, journal.End)
		session = tx.P.Thread
		last := later.Run < run.Number || slices.Contains(undone, later.Run)
		return last && json.Unmarshal(event.Metadata, &first) == nil, nil
	})
	if err != nil || !possible {
		return "", "", err
	}
	const forget = "To make it forget the conversation from there on, "
	switch agent := record.AgentOf(thread); {
	case agent == "gemini":
		return forget + `type /rewind in it, and choose "Rewind conversation".`, "", nil
	case !plainID.MatchString(session) || !plainID.MatchString(first.ID):
	case agent == "codex":
		return forget + "quit it and run:", codexCut(session, first.ID), nil
	case agent == "claude":
		if before := messageBefore(first); plainID.MatchString(before) {
			return forget + "quit it and run:", claudeCut(session, before), nil
		}
	}
	return "", "", nil
}

// claudeCut takes one short turn from an earlier message, and the session then goes on from that
// turn. On a terminal Claude Code ignores --resume-session-at.
func claudeCut(session, message string) string {
	return fmt.Sprintf(`claude --print "Reply only with OK." --resume %s --resume-session-at %s && claude --resume %[1]s`, session, message)
}

// codexCut keeps the server's input open for a moment, since it ends as soon as that does.
func codexCut(session, turn string) string {
	return fmt.Sprintf(`(printf '%%s\n' '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"unstitch","version":"1"}}}' `+
		`'{"id":2,"method":"thread/resume","params":{"threadId":"%s"}}' `+
		`'{"id":3,"method":"thread/revert","params":{"threadId":"%[1]s","beforeTurnId":"%s"}}'; sleep 5) | `+
		`codex app-server | grep -E 'thread/reverted|"error"'`, session, turn)
}

// messageBefore returns the id of the message before a turn in Claude Code's transcript, or ""
// if the turn is the first or is not there.
func messageBefore(t turnPlace) string {
	if info, err := os.Stat(t.Transcript); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(t.Transcript)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	for lines := json.NewDecoder(file); ; {
		var line struct{ PromptID, ParentUUID string }
		if lines.Decode(&line) != nil {
			return ""
		}
		if line.PromptID == t.ID {
			return line.ParentUUID
		}
	}
}
