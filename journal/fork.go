package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Fork creates a process whose conversation and state are a copy of the view just
// before seq. It inherits no effects, runs or waiting events, but all that counts against
// its tools' limits.
func (tx *Tx) Fork(name string, before int64, fork record.Fork) (*Tx, error) {
	p := newProcess(name)
	p.Fork, p.Redacted, p.Digest.Stale = &fork, tx.P.Redacted, true
	child, err := tx.create(p)
	if err != nil {
		return nil, err
	}
	for _, e := range tx.MessageEntries(before, 0) {
		message, event := tx.Message(e)
		inherited := record.Inherited{Role: message.Role, Event: event}
		if event == nil {
			inherited.Content = message.Content
		}
		child.Append(0, inherited)
	}
	for _, claim := range tx.allClaims() {
		child.Claim(claim)
	}
	bySeq := func(a, b record.Pointer) int { return cmp.Compare(a.Seq, b.Seq) }
	for _, pointer := range slices.SortedFunc(maps.Values(tx.PointersBefore(before)), bySeq) {
		child.Append(0, record.Write{
			Key: pointer.Key.Name, Plugin: pointer.Key.Plugin, Value: tx.Value(pointer), Deleted: pointer.Deleted, Source: "fork",
		})
	}
	return child, nil
}
