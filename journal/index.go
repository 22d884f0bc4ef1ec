package journal

import (
	"encoding/json"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
)

func count(tally *record.Tally, kind record.Type) {
	switch kind {
	case record.TypeTrigger, record.TypeReply:
		tally.Talk++
	case record.TypeToolCall, record.TypeToolResult, record.TypeWrite, record.TypeFileChange, record.TypeTransition:
		tally.Code++
	default:
	}
}

func isMessage(payload record.Payload) bool {
	switch p := payload.(type) {
	case record.Trigger, record.Reply, record.Inherited:
		return true
	case record.Rewind:
		return p.Note != ""
	}
	return false
}

// insert stores an entry, and all the index rows that follow from it alone.
func (tx *Tx) insert(seq int64, id uuid.UUID, at, run int64, payload record.Payload, data json.RawMessage) {
	tally := &tx.P.Tally
	count(tally, payload.Type())
	tx.exec(`INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		tx.id, seq, id, at, int(payload.Type()), run, tally.Talk, tally.Code, pack(data))
	if isMessage(payload) {
		tally.Messages++
		tx.exec(`INSERT INTO messages VALUES (?, ?, ?, ?)`, tx.id, seq, run, tally.Messages)
	}
	tx.indexWords(seq, payload)
	switch p := payload.(type) {
	case record.Trigger:
		tx.refer(seq, p.Blobs()...)
		if p.Again != 0 {
			tx.exec(`DELETE FROM failures WHERE pid = ? AND run = ?`, tx.id, p.Again)
		}
	case record.Failure:
		if record.FailureConcerns(p.ErrorType) {
			tx.exec(`INSERT INTO failures VALUES (?, ?, ?, ?, 0)`, tx.id, seq, run, at)
		}
	case record.Inherited:
		if p.Event != nil {
			tx.refer(seq, p.Event.Blobs()...)
		}
	case record.Start:
		tx.refer(seq, p.Instructions)
	case record.Write:
		tx.exec(`INSERT INTO writes VALUES (?, ?, ?, ?, ?)`, tx.id, p.Plugin, p.Key, seq, p.Deleted)
	case record.FileChange:
		tx.exec(`INSERT INTO file_changes VALUES (?, ?, ?)`, tx.id, p.Path, seq)
		tx.referToSides(seq, p.Change)
	case record.ToolResult:
		for _, image := range p.Images {
			tx.refer(seq, image.Hash)
		}
		for _, read := range p.Reads {
			if read.Seq != 0 {
				tx.exec(`INSERT INTO reads VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, tx.id, read.Seq, seq, run)
			}
		}
	}
}

// opaque is the payload of an entry that no index looks into.
type opaque record.Type

func (o opaque) Type() record.Type { return record.Type(o) }

// payload decodes an entry as far as the indexes need.
func (tx *Snapshot) payload(e Entry) record.Payload {
	kind, _ := record.ParseType(e.Type)
	switch kind {
	case record.TypeTrigger:
		return Data[record.Trigger](tx, e)
	case record.TypeStart:
		return Data[record.Start](tx, e)
	case record.TypeReply:
		return Data[record.Reply](tx, e)
	case record.TypeFailure:
		return Data[record.Failure](tx, e)
	case record.TypeInherited:
		return Data[record.Inherited](tx, e)
	case record.TypeRewind:
		return Data[record.Rewind](tx, e)
	case record.TypeWrite:
		return Data[record.Write](tx, e)
	case record.TypeFileChange:
		return Data[record.FileChange](tx, e)
	case record.TypeToolCall:
		return Data[record.ToolCall](tx, e)
	case record.TypeToolResult:
		return Data[record.ToolResult](tx, e)
	default:
		return opaque(kind)
	}
}
