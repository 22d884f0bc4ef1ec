package undo

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestTheGateRedactsWhatCameFromOutside(t *testing.T) {
	const key = "sk-live-0123456789"
	e := &Core{Config: Config{Secrets: secret.NewStore(nil)}}
	e.Secrets.Know(key)
	quoted := record.Quote(key)
	for _, stored := range []any{
		key,
		record.Trigger{Payload: quoted},
		record.ToolCall{Tool: key, Args: quoted, Text: key, Opaque: quoted},
		record.ToolResult{Tool: key, Result: quoted, Reads: []record.Read{{Key: key}}},
		record.Write{Key: key, Value: quoted, Source: key},
		record.Reply{Response: key, Warning: key},
		record.Failure{Error: key},
		record.Sent{Topic: key, Text: key},
		&record.Effect{Actor: key, Note: key, Compensation: &record.Compensation{Args: quoted}},
		&record.Process{Reason: key, Open: &record.OpenRun{Approval: &record.Approval{Note: key}, Outage: &record.Outage{Cause: key}}},
		wire.Answer{Refused: &wire.Refusal{Message: key, Hint: key}},
	} {
		e.Redact(&stored)
		doc, err := json.Marshal(stored)
		if err != nil || bytes.Contains(doc, []byte(key)) || !bytes.Contains(doc, []byte("REDACTED")) {
			t.Errorf("%T: %s, %v", stored, doc, err)
		}
	}
}
