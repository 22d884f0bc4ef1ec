package rewind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// planner works out the live sets that one process has after an operation. All
// else in a plan follows from how those differ from the present ones.
type planner struct {
	tx   *journal.Snapshot
	req  wire.Request
	mode string
	// paths is empty unless the operation is about only some files.
	paths tree.Selection
	// next is the dead sets after the operation.
	next   record.Planes
	target journal.Entry
	// affected is the entries that the plan counts.
	affected span.Set
	// from is the target of a rewind, and zero for the other operations.
	from int64
	// taken holds the runs and writes that are reverted, and reversed the operations
	// whose file changes are.
	taken    span.Set
	reversed []record.Operation
	reverses int64
	cascade  bool
	prefill  string

	// reads holds what each dependent run read.
	reads      map[int64][]string
	deliveries []delivery
	// split reports that only a part of a cascade comes back.
	split bool
	// facts holds what has been read of each run's calls.
	facts map[int64]runFacts
	// holders has, by an operation's seq, the other process that holds its changes to files, or nil.
	holders map[int64]*journal.Snapshot
}

func newPlanner(tx *journal.Snapshot, req wire.Request, mode string) *planner {
	return &planner{tx: tx, req: req, mode: mode, paths: Select(tx, req.Paths), next: tx.Dead(), cascade: req.Cascade, reads: map[int64][]string{}, facts: map[int64]runFacts{}, holders: map[int64]*journal.Snapshot{}}
}

// pointToThreads gives a better hint to an operation that found nothing in an agent's own conversation.
func pointToThreads(tx *journal.Snapshot, req wire.Request, err error) error {
	f := fault.As(err)
	if f == nil || !slices.Contains([]fault.Code{fault.NothingToUndo, fault.NothingToRedo, fault.EntryNotFound}, f.Code) || !tx.HasThreads() {
		return err
	}
	if Filters(req) {
		return f.WithHint("That leaves out its threads. To cover them, add --all-threads.")
	}
	return f.WithHint("Its threads have their own runs, so name one, as %[1]s/KEY. List them with: unstitch runs %[1]s", tx.P.Name)
}

// Plan plans a request that has passed Check. Head is the newest entry when it was
// asked for, or zero for now.
func Plan(tx *journal.Snapshot, req wire.Request, head int64) (*Draft, error) {
	if req.Rerun && IsClient(tx) {
		return nil, ErrClient(tx.P)
	}
	if tx.P.Attached != nil {
		return planAttached(tx, req, head)
	}
	if req.Project {
		return nil, fault.New(fault.InvalidField, "%s is not an attached program, so it has no project", tx.P.Name)
	}
	planners, err := planProcess(tx, req, head)
	if err != nil {
		return nil, pointToThreads(tx, req, err)
	}
	for _, name := range req.Peers {
		peer, ok := tx.Join(name)
		if !ok {
			continue
		}
		more, err := planProcess(peer, req, 0)
		if err != nil {
			return nil, err
		}
		planners = append(planners, more...)
	}
	return draft(planners)
}

// planProcess returns the planner of a process, and then those of the others that a cascade reaches.
func planProcess(tx *journal.Snapshot, req wire.Request, head int64) ([]*planner, error) {
	p := newPlanner(tx, req, Mode(req))
	if err := p.plan(head); err != nil {
		return nil, err
	}
	p.narrow()
	return p.followSends()
}

func (p *planner) plan(head int64) error {
	switch p.req.Operation {
	case wire.Rewind:
		target, err := Target(p.tx, p.req.TargetEntryID)
		if err == nil {
			target, err = startOfTurn(p.tx, target)
		}
		if err == nil {
			p.rewind(target, cmp.Or(head, p.tx.P.Head))
		}
		return err
	case wire.Revert:
		return p.revert()
	case wire.Undo:
		return p.undo()
	}
	op, ok := Redoable(p.tx)
	if !ok {
		return fault.New(fault.NothingToRedo, "%s has no operation to redo", p.tx.P.Name)
	}
	return p.redo(op)
}

// Forget plans the operation that empties the conversation and the state.
func Forget(tx *journal.Snapshot, actor string) Change {
	p := newPlanner(tx, wire.Request{Operation: wire.Rewind, Actor: actor}, Fresh)
	all := span.Of(1, tx.P.Head)
	for _, plane := range planesOf[Fresh] {
		p.next[plane] = all
	}
	for _, e := range tx.After(max(tx.P.Horizon, 1)-1, 1) {
		p.target, p.from, p.affected = e, e.Seq, span.Of(e.Seq, tx.P.Head)
	}
	return p.describe().Change()
}

// planes returns those on which the operation changes what is live.
func (p *planner) planes() []record.Plane {
	if p.mode == Summarize {
		return nil
	}
	return planesOf[p.mode]
}

func (p *planner) undid() record.Planes   { return p.next.Minus(p.tx.Dead()) }
func (p *planner) revived() record.Planes { return p.tx.Dead().Minus(p.next) }

func (p *planner) rewind(target journal.Entry, asked int64) {
	p.target = target
	p.from = p.target.Seq
	p.affected = span.Of(p.from, max(asked, p.from))
	then := p.tx.DeadBefore(p.from)
	for _, plane := range p.planes() {
		p.next[plane] = then[plane].Union(span.Of(p.from, p.tx.P.Head))
	}
	if op, ok := p.operationAt(p.target); ok && p.mode != Summarize {
		p.reverses, p.cascade = op.Seq, p.cascade || op.Cascade
	}
}

func (p *planner) operationAt(e journal.Entry) (record.Operation, bool) {
	if e.Type != record.TypeRewind.String() {
		return record.Operation{}, false
	}
	return p.tx.OperationBefore(e.Seq + 1)
}

func (p *planner) revert() error {
	if Filters(p.req) {
		runs := Picked(p.tx, p.req)
		if len(runs) == 0 {
			return ErrNonePicked(p.tx.P.Name)
		}
		return p.takeRuns(runs)
	}
	var ops []record.Operation
	var runs []record.Run
	var writes span.Set
	for _, target := range targets(p.req) {
		if named, err := findRuns(p.tx, target); err == nil {
			runs = append(runs, named...)
			continue
		}
		e, err := Target(p.tx, target)
		if err != nil {
			return err
		}
		if strings.HasPrefix(strings.TrimSpace(target), "run:") && e.Type == record.TypeToolCall.String() {
			return errRevertsCall(target)
		}
		if op, ok := p.operationAt(e); ok {
			ops = append(ops, op)
		} else if run, ok := p.tx.Run(e.Run); ok {
			runs = append(runs, run)
		} else if e.Type == record.TypeWrite.String() {
			writes = writes.Union(p.batch(e))
			p.aim(e)
		} else {
			return fault.New(fault.InvalidField, "%s is a %s entry, which belongs to no run", target, e.Type).
				WithHint("Revert a run, a rewind or an operator's write, or go back to this entry with rewind.")
		}
	}
	slices.SortFunc(ops, func(a, b record.Operation) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, op := range ops {
		if err := p.reverse(op); err != nil {
			return err
		}
	}
	p.take(writes)
	return p.takeRuns(runs)
}

// batch returns the writes that were committed with e, which is their first.
func (p *planner) batch(e journal.Entry) span.Set {
	last := e.Seq
	for {
		next, ok := p.tx.Entry(last + 1)
		if !ok || next.Type != e.Type || journal.Data[record.Write](p.tx, next).Batch != e.Seq {
			return span.Of(e.Seq, last)
		}
		last++
	}
}

func (p *planner) undo() error {
	count := countOf(p.req)
	numbers := p.tx.RunsIn(p.tx.Live(record.Conversation, journal.End), int(min(int64(count), p.tx.P.Runs+1)))

	if len(numbers) == 0 {
		return fault.New(fault.NothingToUndo, "%s has no turn to undo", p.tx.P.Name)
	}
	runs := make([]record.Run, len(numbers))
	for i, number := range numbers {
		runs[i], _ = p.tx.Run(number)
	}
	if event, ok := p.tx.Event(runs[0]); ok {
		p.prefill = event.Text()
	}
	return p.takeRuns(runs)
}

// Redoable returns the latest operation that stands, and is not itself the reverse of one.
func Redoable(tx *journal.Snapshot) (record.Operation, bool) {
	for before := int64(journal.End); ; {
		op, ok := tx.OperationBefore(before)
		stands := func(plane record.Plane) bool { return !tx.Dead()[plane].Has(op.Seq) }
		if !ok || op.Reverses == 0 && slices.ContainsFunc(planesOf[op.Mode], stands) {
			return op, ok
		}
		before = op.Seq
	}
}

func (p *planner) redo(op record.Operation) error {
	p.mode = Both
	err := p.reverse(op)
	if op.Mode != Summarize && op.Mode != Fresh {
		p.mode = op.Mode
	}
	return err
}

// aim makes the oldest of the targets the plan's own.
func (p *planner) aim(e journal.Entry) {
	if p.target.Seq == 0 || p.from == 0 && e.Seq < p.target.Seq {
		p.target = e
	}
}

func (p *planner) takeRuns(runs []record.Run) error {
	var extents []span.Range
	for _, run := range wholeTurns(p.tx, runs) {
		e, err := kept(p.tx, run.FirstSeq, runName(run.Number))
		if err != nil {
			return err
		}
		p.aim(e)
		extents = append(extents, p.tx.Extent(run)...)
	}
	p.take(span.Merge(extents))
	return nil
}

func (p *planner) take(entries span.Set) {
	if p.from == 0 {
		p.affected = p.affected.Union(entries)
	}
	p.taken = p.taken.Union(entries)
	for _, plane := range p.planes() {
		p.next[plane] = p.next[plane].Union(entries)
	}
}

// reverse takes an operation back on each plane where its own entry is live. That
// entry then dies there, which is why a thing is reverted only once.
func (p *planner) reverse(op record.Operation) error {
	e, err := kept(p.tx, op.Seq, journal.RewindID(op.ID))
	if err != nil {
		return err
	}
	p.aim(e)
	if p.mode == Summarize {
		p.affected = p.affected.Union(span.Of(op.Seq, op.Seq))
		return nil
	}
	p.reverses, p.cascade = op.Seq, p.cascade || op.Cascade
	for _, plane := range p.planes() {
		if p.next[plane].Has(op.Seq) || !slices.Contains(planesOf[op.Mode], plane) {
			continue
		}
		own := op.Revived[plane].Union(span.Of(op.Seq, op.Seq))
		p.next[plane] = p.next[plane].Minus(op.Undid[plane]).Union(own)
		if p.from == 0 {
			p.affected = p.affected.Union(op.Undid[plane]).Union(own)
		}
		if plane == record.Files {
			p.reversed = append(p.reversed, op)
		}
	}
	return nil
}
