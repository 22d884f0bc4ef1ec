package world

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The ways in which the operator's command can end.
const (
	finishes           = "finishes"
	killedBeforeCommit = "is killed before its commit"
	killedAfterCommit  = "is killed after its commit"
)

// drawRequest returns a request, and what the model makes of it.
func (p *project) drawRequest(t *rapid.T) (wire.Request, intent) {
	kind := pick(t, "operation", "undo", "revert", "redo", "rewind", "rewind a path")
	if kind == "redo" {
		return wire.Request{Operation: wire.Redo}, p.redo()
	}
	targets := slices.DeleteFunc(slices.Clone(p.events), func(e *event) bool { return e.turn == 0 && kind != "revert" })
	if kind == "undo" || len(targets) == 0 {
		return wire.Request{Operation: wire.Undo}, p.undo()
	}
	slices.Reverse(targets)
	e := targets[rapid.IntRange(0, len(targets)-1).Draw(t, "how far back")]
	target := e.id
	if e.turn != 0 {
		target = fmt.Sprint("run:", e.turn)
	}
	switch kind {
	case "revert":
		return wire.Request{Operation: wire.Revert, TargetEntryID: target}, p.revert(e)
	case "rewind":
		return wire.Request{Operation: wire.Rewind, TargetEntryID: target}, p.rewind(e, "")
	}
	path := pick(t, "path", paths...)
	return wire.Request{Operation: wire.Rewind, TargetEntryID: target, Paths: []string{path}}, p.rewind(e, path)
}

// operate has the operator ask for something. After a conflict they may ask again, and say what to do.
func (p *project) operate(t *rapid.T) {
	if p.turns == 0 {
		t.Skip("nothing has happened yet")
	}
	req, in := p.drawRequest(t)
	req.Diff = true
	if !fault.Is(p.attempt(t, req, in), fault.FileConflict) {
		return
	}
	req.Conflicts = pick(t, "conflicts", "overwrite", "keep", "")
	if req.Conflicts != "" {
		_ = p.attempt(t, req, in) // It has checked the refusal.
	}
}

// attempt previews a request, applies it, and checks all that came of it. It returns the refusal.
func (p *project) attempt(t *rapid.T, req wire.Request, in intent) error {
	t.Logf("> %s %s %v %s", req.Operation, req.TargetEntryID, req.Paths, req.Conflicts)
	o := outcome{t: t, req: req, intent: in, before: p.now, verdicts: p.verdicts(in, p.now)}
	o.plan, o.refusal = p.service.Plan(t.Context(), service.Project, req)
	if o.plan.Refusal != nil {
		o.refusal = o.plan.Refusal
	}
	o.checkPlan()
	if len(o.plan.Passed) > 0 {
		check.Fails(t, fault.InvalidState)(p.service.Apply(t.Context(), service.Project, req))
		p.seen["undos that asked first"]++
		req.PlanID = o.plan.PlanID
	}
	if o.refusal != nil {
		t.Logf(">   refused: %v", o.refusal)
		check.Fails(t, fault.As(o.refusal).Code)(p.service.Apply(t.Context(), service.Project, req))
		check.Empty(t, p.look(true))
		p.seen["refusals: "+string(fault.As(o.refusal).Code)]++
		return o.refusal
	}

	var id string
	ending := pick(t, "the command", finishes, finishes, finishes, killedAfterCommit, killedBeforeCommit)
	if ending == finishes {
		result := check.Must(p.service.Apply(t.Context(), service.Project, req))(t)
		check.Equal(t, result.Plan.Files, o.plan.Files)
		check.Equal(t, result.Plan.Git, o.plan.Git)
		id = result.RewindEntryID
	} else {
		id = p.kill(t, req, ending)
		if ending == killedAfterCommit && rapid.Bool().Draw(t, "a person is quicker than the next command") {
			o.editedMeanwhile(pick(t, "path", paths...), p)
		}
		check.OK(t, p.recorder.CatchUp(t.Context()))
	}
	p.seen[fmt.Sprintf("%s %s", req.Operation, ending)]++
	p.look(true)
	changes := changesBetween(o.before, p.now)
	t.Logf(">   %s as %s: %q", ending, id, slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !isFile(c.path) }))
	if ending == killedBeforeCommit {
		check.Empty(t, changes)
		return nil
	}
	o.after = p.now
	o.checkWorld()
	p.checkNothingIsLost(o)
	p.note(o, id, changes)
	return nil
}

// editedMeanwhile has a person write a file that the killed operation has not placed yet.
func (o *outcome) editedMeanwhile(path string, p *project) {
	o.before = maps.Clone(o.before)
	o.before[path] = p.personWrites(o.t, path)
	o.overtaken = path
}

// kill takes an operation's first steps as its driver does, and then drops the journal.
func (p *project) kill(t *rapid.T, req wire.Request, ending string) (id string) {
	ctx := t.Context()
	core := p.open.Core()
	req.Project = true
	req.Ticket = uuid.NewString()
	op := undo.Operation{ID: wire.OperationID(uuid.New(), req.Operation, req.Ticket), Name: "claude", Ticket: req.Ticket, Request: req}
	by := undo.Attempt{Number: undo.WorkspaceAttempts}
	valid := check.Must(core.Validate(ctx, by, op))(t)
	holder := wire.Holder{Rewind: op.ID, Ticket: op.Ticket, Origin: op.Name}
	for _, party := range valid.Parties {
		held := check.Must(core.Suspend(ctx, wire.HoldInput{Name: party.Name, Holder: holder, Deadline: time.Now().Add(time.Minute)}))(t)
		check.Equal(t, held, true)
	}
	if ending == killedAfterCommit {
		// With no parties named, it stops at the commit.
		applied := check.Must(core.Apply(ctx, by, op, valid.Head, nil))(t)
		check.Equal(t, applied.Refused, nil)
	}
	check.OK(t, p.open.Close())
	p.start(t)
	return op.ID
}

// note adds an applied operation to the model.
func (p *project) note(o outcome, id string, changes []change) {
	if o.unknown {
		p.seen["operations on trimmed history"]++
		p.forget()
		return
	}
	// What was left as perhaps a person's can still be taken back by its path.
	maps.DeleteFunc(o.undone, func(pt part, _ bool) bool { return !p.undone[pt] && o.action(pt.path) == "stay" })
	var kept []string
	for _, path := range paths {
		if path == o.overtaken || o.req.Conflicts == "keep" && o.action(path) == "conflict" {
			kept = append(kept, path)
		}
	}
	p.clock++
	p.events = append(p.events, &event{
		id: id, changes: changes, kept: kept, clock: p.clock, undoneBefore: p.undone, undoneAfter: o.undone,
		reverses: o.reverses, sweeping: o.req.Conflicts != "" || o.req.Operation == wire.Rewind,
	})
	p.undone = maps.Clone(o.undone)
	if o.req.Conflicts != "" {
		p.seen["conflicts settled by "+o.req.Conflicts]++
	}
}

func (p *project) checkNothingIsLost(o outcome) {
	began, known := p.beginning(o.intent)
	for _, c := range changesBetween(o.before, o.after) {
		if !isFile(c.path) || o.after.holds(c.before) {
			continue
		}
		p.checkSaved(o.t, c.before)
		// A person's file that a turn has moved is only in the store if the operator has picked just its new
		// path, or if someone has just written its old one.
		moved := len(o.req.Paths) > 0 && o.verdicts[c.path].claim != foreign || o.verdicts[o.overtaken].want == c.before
		if known && p.personal[c.before] > began && o.req.Conflicts != "overwrite" && !moved && !o.wasPicked(c.path) {
			o.t.Fatalf("a person's %q in %s is gone, and nobody was asked", c.before, c.path)
		}
	}
}

func (p *project) checkSaved(t *rapid.T, content string) {
	if content == absent || content == emptied {
		return
	}
	sum := sha256.Sum256([]byte(content))
	saved, _, err := p.open.Core().Store.OpenBlob(t.Context(), hex.EncodeToString(sum[:]))
	if err != nil {
		t.Fatalf("%q is gone from both the disk and the store: %v", content, err)
	}
	defer func() { _ = saved.Close() }()
	check.Equal(t, string(check.Must(io.ReadAll(saved))(t)), content)
}

// trim applies a bound on history that nothing fits in.
func (p *project) trim(t *rapid.T) {
	t.Logf("> the history is trimmed")
	check.OK(t, p.recorder.Trim(t.Context(), 24*time.Hour, 1))
	for _, content := range p.history.trim() {
		if !p.now.holds(content) {
			p.checkSaved(t, content)
		}
	}
	check.Empty(t, p.look(false))
	p.seen["trims"]++
}

func turnsOf(runs []journal.Run) (numbers []int) {
	for _, run := range runs {
		numbers = append(numbers, int(run.Turn))
	}
	return numbers
}
