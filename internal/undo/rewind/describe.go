package rewind

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// maxValues is how many bytes of values a plan lists before it cuts the state.
	maxValues = 1 << 20
	// maxWarned is how many runs or effects are each warned of.
	maxWarned = 20
	// maxRunsNamed is how many runs an operation's entry names.
	maxRunsNamed = 10_000
)

// describe turns the planner's live sets into a part.
func (p *planner) describe() *Part {
	tx, undid, revived := p.tx, p.undid(), p.revived()
	part := &Part{
		Name: tx.P.Name, ViewVersion: tx.P.ViewVersion, sites: p.sites(), attached: tx.P.Attached != nil,
		op:       record.Operation{Mode: p.mode, Undid: undid, Revived: revived, Reverses: p.reverses},
		pointers: tx.Moves(p.next[record.State]), deliveries: p.deliveries, digest: sha256.New(),
	}
	part.Histories, part.changed = p.histories()
	if p.mode == Summarize {
		part.entry.Note = p.summaryNote()
	}
	plan := &part.plan
	*plan = journal.Plan{
		Operation: p.req.Operation, Mode: p.mode,
		TargetEntryID: p.target.ID, TargetEntryType: p.target.Type, TargetTimestamp: p.target.Timestamp,
		Compensate: p.req.Compensate, Conflicts: strings.TrimPrefix(p.req.Conflicts, "refuse"),
		EntriesTotal: tx.P.Head - tx.P.Pruned, EntriesAffected: p.affected.Len(),
		State: []journal.StateChange{}, Files: []journal.FileAction{}, Exposed: []journal.Exposed{},
		Dependents: cut(p.dependents()), Warnings: []string{},
	}
	if p.from != 0 && len(p.affected) > 0 && len(p.paths) == 0 {
		plan.EntriesTotal = p.affected[0][1] - tx.P.Pruned
	}
	plan.Totals.Dependents = len(p.reads)
	// A run that reads the target's data after the review makes the plan stale.
	for _, run := range slices.Sorted(maps.Keys(p.reads)) {
		part.note(run)
	}
	plan.ConversationEntriesAffected, plan.CodeEntriesAffected = tx.Count(p.affected)
	plan.Summary = summaryOf(*plan)

	removed, restored := tx.Ordinals(undid[record.Conversation]), tx.Ordinals(revived[record.Conversation])
	plan.MessagesRemoved, plan.MessagesRestored = removed.Len(), restored.Len()
	part.note(removed, restored)
	if part.entry.Note != "" {
		part.note(p.target.Seq, tx.Ordinals(p.affected))
	}
	p.describeState(part)
	p.describeEffects(part)
	p.describeSpread(part)
	p.describeRuns(plan)
	p.warn(plan)
	p.describeUnsaved(plan)
	p.describeUnseen(plan)
	p.warnOfCommands(part)

	part.entry.Operation, part.entry.Mode, part.entry.Actor = plan.Operation, plan.Mode, p.req.Actor
	part.entry.TargetEntryID, part.entry.EntriesAffected = plan.TargetEntryID, plan.EntriesAffected
	part.entry.OperatorNote, part.entry.Paths = p.req.Note, p.paths
	if p.from == 0 {
		if runs := tx.RunsIn(undid.Any(), maxRunsNamed); len(runs) > 1 {
			part.entry.Runs = runs
		}
	}
	return part
}

func (p *planner) describeState(part *Part) {
	plan, size := &part.plan, 0
	for _, after := range part.pointers {
		key := after.Key
		change := journal.StateChange{Key: key.Name, Before: p.tx.Value(p.tx.Pointer(key)), After: p.tx.Value(after)}
		if bytes.Equal(change.Before, change.After) {
			continue
		}
		part.note(key.Plugin, key.Name, string(change.Before), string(change.After))
		if key.Plugin != "" {
			plan.Totals.Variables++
			if len(plan.Variables) < MaxListed {
				plan.Variables = append(plan.Variables, journal.VariableChange{Plugin: key.Plugin, Name: key.Name})
			}
			continue
		}
		plan.Totals.State++
		if len(plan.State) < MaxListed && size < maxValues {
			plan.State = append(plan.State, change)
			size += len(change.Before) + len(change.After)
		}
	}
}

func (p *planner) describeSpread(part *Part) {
	plan := &part.plan
	exposed := p.exposed()
	plan.Totals.Exposed = len(exposed)
	for _, run := range cut(exposed) {
		effects := p.show(cut(p.tx.EffectsIn(p.tx.Extent(run), 0, happened)))
		slices.Reverse(effects)
		plan.Exposed = append(plan.Exposed, journal.Exposed{Run: run.Number, Effects: effects})
	}
	plan.Totals.Told = len(p.deliveries)
	var unaware []string
	for _, d := range p.deliveries {
		if len(plan.Told) < MaxListed {
			plan.Told = append(plan.Told, d.told)
		}
		if d.told.Action != keep {
			part.note(d.told.EventID, d.told.Process, d.told.Action)
		} else if !p.cascade && p.next[record.Effects].Has(d.send.Seq) && !slices.Contains(unaware, d.told.Process) {
			unaware = append(unaware, d.told.Process)
		}
	}
	if len(unaware) > 0 {
		restate(plan, "Undone runs sent messages to %s, which keep them. A cascade takes them back.", strings.Join(unaware, ", "))
	}
}

func (p *planner) warn(plan *journal.Plan) {
	tx := p.tx
	add := func(format string, args ...any) { plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...)) }
	if p.from != 0 && p.mode != Summarize {
		for _, number := range tx.RunsIn(span.Of(1, p.from-1), 1) {
			if run, _ := tx.Run(number); run.LastSeq == 0 || run.LastSeq > p.from {
				add("The target cuts %s: what it did before stays. To undo all of it, go back to %s.", strings.ToLower(label(tx, number)), runName(cmp.Or(run.Turn, number)))
			}
		}
	}
	revived := tx.RunsIn(p.revived().Any(), maxWarned+1)
	for i, number := range revived {
		if i == 0 && len(revived) > maxWarned {
			add("More than %d undone runs come back. These are the newest.", maxWarned)
		} else {
			restate(plan, "%s was undone, and comes back.", label(tx, number))
		}
	}
	forgotten := p.undid()[record.Conversation].Minus(p.next[record.Effects])
	if len(tx.EffectsIn(forgotten, 1, (*record.Effect).Stands)) > 0 {
		add("The turns that go had effects, which stay. The agent is told that they stand.")
	}
	if IsClient(tx) && p.undid().Any().Len() > 0 {
		add("Not seen, and not taken back: the program's other state, its tools that are not wrapped, and history that the model's provider keeps.")
	}
	if p.split {
		add("Only some of the messages that a cascade took back are live again, so the runs that they caused stay undone.")
	}
	switch open := tx.P.Open; {
	case open == nil || p.mode == Fresh || tx.P.Attached != nil:
	case tx.P.WaitingApproval() != nil && !p.req.Interrupt:
		add("Run %d waits for approval, so nothing changes here until that is decided or the run is interrupted.", open.Number)
	default:
		add("Run %d is in flight, so the plan may still change.", open.Number)
	}
}

// summaryNote returns the message that stands for the affected entries.
func (p *planner) summaryNote() string {
	var counts []string
	for _, name := range slices.Sorted(slices.Values(record.TypeNames)) {
		kind, _ := record.ParseType(name)
		if n := p.tx.CountType(p.affected, kind); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, name))
		}
	}
	last, _ := p.tx.Entry(p.affected[len(p.affected)-1][1])
	return fmt.Sprintf("[rewind summary] Skipped interval %s -> %s containing %s.",
		p.target.Timestamp.Format(time.RFC3339Nano), last.Timestamp.Format(time.RFC3339Nano), strings.Join(counts, ", "))
}

func summaryOf(plan journal.Plan) string {
	return fmt.Sprintf("%s (%s): %d entries affected (%d conversation, %d code/state).",
		plan.Operation, plan.Mode, plan.EntriesAffected, plan.ConversationEntriesAffected, plan.CodeEntriesAffected)
}

// restate adds a warning for those who read only the warnings. A review has the same from other fields.
func restate(plan *journal.Plan, format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	plan.Warnings = append(plan.Warnings, warning)
	plan.Restated = append(plan.Restated, warning)
}
