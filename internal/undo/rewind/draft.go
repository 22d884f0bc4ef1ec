package rewind

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// Draft is a plan that lacks only the workspace's word on its files.
type Draft struct {
	// Parts has one for each process whose view changes, the asked one first.
	Parts []*Part
	// Prefill is the text of the oldest turn that an undo takes out.
	Prefill string
	// Refusal is why the operation cannot be applied as it was asked for, if so.
	Refusal error
	// attached says that the parts are sessions of one project, and make one plan.
	attached bool
}

// Part is one process's share of an operation.
type Part struct {
	Name string
	// ViewVersion is the view that was planned on.
	ViewVersion int64
	Histories   []tree.History
	// Marked holds the effects that come to need compensation, newest first.
	Marked []*record.Effect

	// held holds the calls that are cancelled, or held again.
	held []*record.Effect
	// unmarked is as in [Change].
	unmarked []*record.Effect
	plan     journal.Plan
	sites    []tree.Site
	attached bool
	// changed holds the entries of the changes to undo, by path.
	changed    map[string]span.Set
	op         record.Operation
	entry      record.Rewind
	pointers   []record.Pointer
	deliveries []delivery
	digest     hash.Hash
}

func draft(planners []*planner) (*Draft, error) {
	origin := planners[0]
	d := &Draft{Prefill: origin.prefill}
	// Sessions and peers are planned together only because they share files.
	cascades := len(planners) > 1 && origin.tx.P.Attached == nil && len(origin.req.Peers) == 0
	for _, p := range planners {
		part := p.describe()
		if p != origin && cascades {
			part.entry.Origin = origin.tx.P.Name
		}
		part.op.Cascade = cascades || slices.ContainsFunc(origin.deliveries, func(d delivery) bool { return d.told.Action != keep })
		d.Parts = append(d.Parts, part)
	}
	if err := origin.checkPicked(d.Parts); err != nil {
		return nil, err
	}
	if origin.req.Rerun {
		return d, origin.planRerun(d, planners)
	}
	return d, nil
}

// note adds a change to the part's digest.
func (p *Part) note(fields ...any) {
	for _, field := range fields {
		// A hash takes every write.
		_, _ = fmt.Fprintf(p.digest, "%#v\n", field)
	}
}

// SetFiles completes a part with what the workspace makes of its histories.
func (p *Part) SetFiles(actions []journal.FileAction, git []journal.GitAction, changes []tree.Change) {
	for _, change := range changes {
		// A file that is only touched leaves the plan the same.
		p.note(change.Path, change.Before, change.After)
	}
	p.note(git)
	p.plan.Git = git
	for _, a := range git {
		if a.Action == "conflict" {
			p.plan.Totals.Conflicts++
		}
	}
	for _, a := range actions {
		p.note(a.Path, a.Action)
		switch a.Action {
		case "conflict":
			p.plan.Totals.Conflicts++
		case "stay":
			p.plan.Totals.Stays++
		}
	}
	p.plan.Totals.Files = len(actions)
	p.plan.Files = Foremost(append([]journal.FileAction{}, actions...), func(a journal.FileAction) bool {
		return a.Action == "conflict" || a.Action == "stay"
	})
}

// LeaveLive keeps the changes to the files that stay from counting as undone, so that they can
// still be picked by their paths.
func (p *Part) LeaveLive(actions []journal.FileAction) {
	for _, a := range actions {
		if a.Action == "stay" {
			p.op.Undid[record.Files] = p.op.Undid[record.Files].Minus(p.changed[a.Path])
		}
	}
}

// Refuse records why the operation cannot be applied, and warns of it in the plan.
func (d *Draft) Refuse(why *fault.Error) {
	if d.Refusal == nil {
		d.Refusal = why
	}
	plan := &d.Parts[0].plan
	plan.Warnings = append(plan.Warnings, "As asked, this is refused: "+why.Message+". "+why.Hint)
}

// RefuseIfIdle refuses an operation that would change nothing. Call it once the files are set.
func (d *Draft) RefuseIfIdle() {
	changes := func(part *Part) bool {
		plan, totals := part.plan, part.plan.Totals
		things := totals.State + totals.Variables + totals.Files + totals.Effects + totals.Told + totals.Rerun + len(plan.Git)
		return things+len(plan.Undone)+len(plan.Restored) > 0 || plan.MessagesRemoved+plan.MessagesRestored > 0 ||
			plan.Mode == Summarize || part.op.Reverses != 0 && plan.EntriesAffected > 0
	}
	if slices.ContainsFunc(d.Parts, changes) {
		return
	}
	why := "this would change nothing"
	if d.Parts[0].plan.TargetEntryType == record.TypeRewind.String() {
		why = "that operation has been taken back already"
	}
	d.Refuse(fault.New(fault.NothingToUndo, "%s", why).WithHint("The target may be undone already, or the mode or the paths leave out all that it did."))
}

// Plan returns the finished plan.
func (d *Draft) Plan() journal.Plan {
	all := sha256.New()
	for _, part := range d.Parts {
		all.Write(part.digest.Sum([]byte(part.Name)))
	}
	plan := d.Parts[0].plan
	plan.PlanID = hex.EncodeToString(all.Sum(nil)[:16])
	if d.attached {
		return d.asOne(plan)
	}
	for _, part := range d.Parts[1:] {
		part.plan.PlanID = plan.PlanID
		plan.Cascade = append(plan.Cascade, journal.Cascaded{Name: part.Name, Plan: part.plan})
	}
	return plan
}

// Involved returns, sorted, the processes whose view or inbox changes.
func (d *Draft) Involved() []string {
	var names []string
	for _, part := range d.Parts {
		names = append(names, part.Name)
		for _, delivery := range part.deliveries {
			if delivery.told.Action != keep {
				names = append(names, delivery.send.To)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Current reports whether the messages that the part withdraws still wait.
func (p *Part) Current(tx *journal.Snapshot) bool {
	return !slices.ContainsFunc(p.deliveries, func(d delivery) bool {
		if d.told.Action != withdraw {
			return false
		}
		receiver, ok := tx.Join(d.send.To)
		if !ok {
			return true
		}
		return !waits(receiver, d.send)
	})
}

// Change returns what committing the part does to its process.
func (p *Part) Change() Change {
	change := Change{Operation: p.op, Entry: p.entry, Pointers: p.pointers, Marked: p.Marked, Held: p.held, Unmarked: p.unmarked}
	for _, d := range p.deliveries {
		if d.told.Action != keep {
			change.Messages = append(change.Messages, MessageChange{Send: d.send, Action: d.told.Action, Restore: d.told.Action == restore})
		}
	}
	return change
}

// Change is all that an operation writes to one process, but for its files.
type Change struct {
	Operation record.Operation
	Entry     record.Rewind
	// Pointers holds the keys whose last live write changes.
	Pointers []record.Pointer
	Messages []MessageChange
	Marked   []*record.Effect
	// Held holds the calls that are cancelled, or held again.
	Held []*record.Effect
	// Unmarked holds the effects whose runs come back, and whose failed reverses did nothing.
	Unmarked []*record.Effect
}

// MessageChange takes a message back from its receiver, or with Restore returns it.
type MessageChange struct {
	Send    record.Send
	Action  string
	Restore bool
}

// asOne adds the plans of a project's other sessions to that of the first.
func (d *Draft) asOne(plan journal.Plan) journal.Plan {
	plan.Sessions = d.Involved()
	plan.Warnings = slices.Clone(plan.Warnings)
	for _, part := range d.Parts[1:] {
		other := part.plan
		plan.EntriesTotal += other.EntriesTotal
		plan.EntriesAffected += other.EntriesAffected
		plan.ConversationEntriesAffected += other.ConversationEntriesAffected
		plan.CodeEntriesAffected += other.CodeEntriesAffected
		plan.MessagesRemoved += other.MessagesRemoved
		plan.MessagesRestored += other.MessagesRestored
		plan.Workspace = cmp.Or(plan.Workspace, other.Workspace)
		plan.Files = slices.Concat(plan.Files, other.Files)
		plan.Git = slices.Concat(plan.Git, other.Git)
		plan.Unsaved = slices.Concat(plan.Unsaved, other.Unsaved)
		plan.Unseen = Foremost(slices.Concat(plan.Unseen, other.Unseen), leaves)
		plan.Undone = slices.Concat(plan.Undone, other.Undone)
		plan.Restored = slices.Concat(plan.Restored, other.Restored)
		plan.Totals.Files += other.Totals.Files
		plan.Totals.Conflicts += other.Totals.Conflicts
		plan.Totals.Stays += other.Totals.Stays
		plan.Totals.Unseen += other.Totals.Unseen
		plan.Totals.Unsaved += other.Totals.Unsaved
		plan.Restated = slices.Concat(plan.Restated, other.Restated)
		for _, warning := range other.Warnings {
			if !slices.Contains(plan.Warnings, warning) {
				plan.Warnings = append(plan.Warnings, warning)
			}
		}
	}
	byTurn := func(a, b journal.Run) int { return cmp.Compare(a.Turn, b.Turn) }
	slices.SortStableFunc(plan.Undone, byTurn)
	slices.SortStableFunc(plan.Restored, byTurn)
	if plan.Files == nil {
		plan.Files = []journal.FileAction{}
	}
	plan.Summary = summaryOf(plan)
	return plan
}
