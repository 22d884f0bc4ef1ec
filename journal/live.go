package journal

import (
	"math"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Dead returns the entries that are not live, by plane. Holding the dead rather
// than the live means that an append changes nothing here.
func (tx *Snapshot) Dead() record.Planes {
	if tx.dead != nil {
		return *tx.dead
	}
	// The sets grow with the operations, so a turn must not have to decode them.
	known, ok := tx.store.views.Get(tx.id)
	if ok && known.operation == tx.P.Operation {
		tx.dead = &known.dead
		return *tx.dead
	}
	v := &view{operation: tx.P.Operation}
	v.dead, _ = first(docs[record.Planes](tx.session, `SELECT doc FROM views WHERE pid = ?`, tx.id))
	tx.dead = &v.dead
	if !tx.write {
		tx.store.views.Add(tx.id, v)
	}
	return v.dead
}

// view is a process's dead sets, as one operation left them.
type view struct {
	operation uuid.UUID
	dead      record.Planes
}

// DeadBefore returns the live sets as they were just before the entry at seq.
func (tx *Snapshot) DeadBefore(seq int64) record.Planes {
	dead := tx.Dead()
	for _, op := range tx.operations(`seq >= ? ORDER BY seq DESC`, seq) {
		dead = dead.Minus(op.Undid).Union(op.Revived)
	}
	return dead
}

func (tx *Tx) setDead(dead record.Planes) {
	tx.dead = &dead
	tx.exec(`INSERT INTO views VALUES (?, ?) ON CONFLICT (pid) DO UPDATE SET doc = excluded.doc`, tx.id, tx.encode(dead))
}

// Operation returns the operation with an id, also if its entry was pruned.
func (tx *Snapshot) Operation(id uuid.UUID) (record.Operation, bool) {
	return first(tx.operations(`id = ?`, id))
}

// OperationBefore returns the newest operation whose entry precedes seq.
func (tx *Snapshot) OperationBefore(seq int64) (record.Operation, bool) {
	return first(tx.operations(`seq < ? ORDER BY seq DESC LIMIT 1`, seq))
}

func (tx *Snapshot) operations(where string, args ...any) []record.Operation {
	return docs[record.Operation](tx.session, `SELECT doc FROM operations WHERE pid = ? AND `+where, append([]any{tx.id}, args...)...)
}

func (tx *Tx) putOperation(op record.Operation) {
	tx.exec(`INSERT INTO operations VALUES (?, ?, ?, ?)`, tx.id, op.Seq, op.ID, tx.encode(op))
}

// Apply appends an operation's entry, and moves the view with it. The pointers are
// those of the keys whose last live write changes. It returns the entry's seq.
func (tx *Tx) Apply(op record.Operation, entry record.Rewind, pointers []record.Pointer) int64 {
	p := tx.P
	p.Messages += tx.Ordinals(op.Revived[record.Conversation]).Len() - tx.Ordinals(op.Undid[record.Conversation]).Len()
	tx.setDead(tx.Dead().Union(op.Undid).Minus(op.Revived))
	for _, e := range tx.EffectsIn(op.Undid[record.Effects].Union(op.Revived[record.Effects]), 0, nil) {
		tx.PutEffect(e)
	}
	tx.markFailures(op.Undid[record.Conversation], true)
	tx.markFailures(op.Revived[record.Conversation], false)
	for _, pointer := range pointers {
		tx.point(pointer)
	}
	op.Seq = tx.AppendAs(op.ID, 0, entry)
	tx.putOperation(op)
	p.Operation = op.ID
	p.Rewinds++
	p.ViewVersion++
	return op.Seq
}

// Rewound returns the runs that an operation took out of the conversation, and those
// that it brought back.
func (tx *Snapshot) Rewound(op record.Operation) Rewound {
	return Rewound{
		Process: tx.P.Title(), RewindEntryID: RewindID(op.ID), Mode: op.Mode,
		Undone: tx.RunsIn(op.Undid[record.Conversation], 0), Restored: tx.RunsIn(op.Revived[record.Conversation], 0),
	}
}

// End is a seq that follows every entry. The view before it is the present one.
const End = math.MaxInt64
