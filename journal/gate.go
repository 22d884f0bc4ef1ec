package journal

import (
	"bytes"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Gate sets the function through which every entry, event, effect, receipt and process
// record passes, as a pointer, before it is stored. Call it before the store is shared.
func (s *Store) Gate(gate func(stored any)) { s.redactor = gate }

func (s *Store) gate(stored any) {
	if s.redactor != nil {
		s.redactor(stored)
	}
}

// gatePayload is gate for an event or an entry. It notes a secret that is taken out of what
// a tool's arguments may be made from.
func (tx *Tx) gatePayload(payload record.Payload) record.Payload {
	before := valueOf(payload)
	tx.store.gate(&payload)
	if !bytes.Equal(before, valueOf(payload)) {
		tx.P.Redacted = true
	}
	return payload
}

func valueOf(payload record.Payload) []byte {
	switch p := payload.(type) {
	case record.Trigger:
		return p.Payload
	case record.ToolCall:
		return p.Args
	case record.ToolResult:
		return p.Result
	case record.Write:
		return p.Value
	}
	return nil
}
