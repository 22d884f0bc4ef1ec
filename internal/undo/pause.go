package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// A held call stops as soon as an operation is asked for, which may be about to cancel it. If the
// operation is applied, the calls that it left go on. If it is refused, they wait a little longer.

// heldGrace is how long an operator has to ask again.
const heldGrace = 5 * time.Minute

// PauseHeld stops the held calls of each process that an operation covers.
func (c *Core) PauseHeld(ctx context.Context, op Operation) error {
	if op.Request.DryRun || op.Request.Operation == wire.Compensate {
		return nil
	}
	names, err := Read(ctx, c, op.Name, func(tx *journal.Snapshot) ([]string, error) { return coveredWithHeldCalls(tx, op), nil })
	if err != nil || len(names) == 0 {
		return err
	}
	until := time.Now().UTC().Add(heldGrace)
	return c.Store.Write(ctx, op.Name, func(tx *journal.Tx) error {
		if tx.Receipt(op.Ticket, nil) {
			return nil
		}
		for _, name := range names {
			if member, ok := tx.Join(name); ok {
				process.PauseCalls(member, op.Ticket, until)
			}
		}
		return nil
	})
}

func coveredWithHeldCalls(tx *journal.Snapshot, op Operation) (names []string) {
	if op.Request.Threads == "" {
		if tx.P.NextDue != 0 {
			names = append(names, tx.P.Name)
		}
		return names
	}
	holding := tx.MembersWithHeldCalls()
	if len(holding) == 0 {
		return nil
	}
	// A request that picks no threads covers none, and is refused later.
	part, covered, _ := partOf(tx, op.Request, time.Now())
	for _, m := range holding {
		member, ok := tx.Join(m.Name)
		if _, found := slices.BinarySearchFunc(covered, m, byPlace); ok && found && concerns(member, part) {
			names = append(names, m.Name)
		}
	}
	return names
}

func byPlace(a, b journal.Member) int { return cmp.Compare(a.Place, b.Place) }

// endPause lets the calls that an operation has paused go on. After a refusal they wait, and it
// returns a sentence that says for how long.
func endPause(tx *journal.Tx, op Operation, refused bool) string {
	members := []*journal.Tx{tx}
	if op.Request.Threads != "" {
		members = nil
		for _, m := range tx.MembersWithHeldCalls() {
			if member, ok := tx.Join(m.Name); ok {
				members = append(members, member)
			}
		}
	}
	var until time.Time
	if refused {
		until = time.Now().UTC().Add(heldGrace)
	}
	var leave []time.Time
	for _, member := range members {
		leave = append(leave, process.EndPause(member, strings.TrimSuffix(op.Ticket, wire.PartSuffix), until)...)
	}
	if !refused || len(leave) == 0 {
		return ""
	}
	first := slices.MinFunc(leave, time.Time.Compare).Format(time.RFC3339)
	return fmt.Sprintf(" %s will leave from %s on, unless you ask again or cancel.", printable.Count(len(leave), "held call"), first)
}
