package rewind

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

func runName(number int64) string { return fmt.Sprintf("run:%d", number) }

// followReads finds the later live runs that read what the operation undoes, and
// takes them out too if asked, with those that read from them in turn. A rewind
// leaves no later run.
func (p *planner) followReads() {
	if p.from != 0 {
		return
	}
	reads := p.reads
	for {
		var found []record.Run
		undid := p.undid()
		for _, reader := range p.tx.Readers(undid[record.State].Union(undid[record.Files])) {
			name, plane := p.written(reader.Written)
			if !undid[plane].Has(reader.Written) || p.next[plane].Has(reader.Seq) {
				continue
			}
			if run, ok := p.tx.Run(reader.Run); ok && reads[reader.Run] == nil {
				found = append(found, run)
			}
			if !slices.Contains(reads[reader.Run], name) {
				reads[reader.Run] = append(reads[reader.Run], name)
			}
		}
		// A reader is later than what it read, so it cannot have been pruned.
		if len(found) == 0 || !p.req.WithDependents || p.takeRuns(found) != nil {
			break
		}
		p.narrow()
	}
}

func (p *planner) dependents() []journal.Dependent {
	var all []journal.Dependent
	for _, run := range slices.Sorted(maps.Keys(p.reads)) {
		all = append(all, journal.Dependent{Run: run, Reads: p.reads[run]})
	}
	return all
}

// written returns the key or path that an entry wrote, and its plane.
func (p *planner) written(seq int64) (string, record.Plane) {
	e, ok := p.tx.Entry(seq)
	switch {
	case !ok:
		return "", record.State
	case e.Type == record.TypeFileChange.String():
		return journal.Data[record.FileChange](p.tx, e).Path, record.Files
	}
	write := journal.Data[record.Write](p.tx, e)
	if write.Plugin != "" {
		return write.Plugin + ":" + write.Key, record.State
	}
	return write.Key, record.State
}

// exposed returns the runs that stay, and had in their prompt a message or a key's
// value that the operation undoes.
func (p *planner) exposed() []record.Run {
	undid := p.undid().Any()
	if p.from != 0 || len(undid) == 0 {
		return nil
	}
	var shown []span.Range
	for _, e := range p.tx.Within(undid, record.TypeWrite) {
		if write := journal.Data[record.Write](p.tx, e); write.Plugin == "" && !write.Deleted {
			shown = append(shown, span.Range{e.Seq, min(p.tx.NextWrite(record.Key{Name: write.Key}, e.Seq, p.tx.Dead()[record.State]), p.tx.P.Head)})
		}
	}
	inState := span.Merge(append(shown, p.instructedBy(undid)...))
	var last int64
	for _, number := range p.tx.RunsIn(span.Of(1, undid[0][0]), 1) {
		last = number
	}
	return slices.DeleteFunc(p.tx.Runs(last+1, p.tx.P.Runs), func(r record.Run) bool {
		gone := p.next[record.Conversation].Has(r.FirstSeq) && p.next[record.Effects].Has(r.FirstSeq)
		if gone || undid.Has(r.FirstSeq) {
			return true
		}
		return !inState.Has(r.FirstSeq) && len(p.tx.Ordinals(undid.Intersect(span.Of(r.WindowFrom, r.FirstSeq-1)))) == 0
	})
}

// instructedBy returns the stretches of the journal in which an instruction file held what
// some entries wrote. Later changes may have kept those lines, so each runs to the end.
func (p *planner) instructedBy(entries span.Set) []span.Range {
	names := p.tx.Deployed().Manifest.Context.InstructionFiles
	if len(names) == 0 {
		return nil
	}
	var stretches []span.Range
	for _, e := range p.tx.Within(entries, record.TypeFileChange) {
		if slices.Contains(names, journal.Data[record.FileChange](p.tx, e).Path) {
			stretches = append(stretches, span.Range{e.Seq, p.tx.P.Head})
		}
	}
	return stretches
}

// What becomes of a message to another process.
const (
	keep     = "keep"
	withdraw = "withdraw"
	revert   = "revert"
	restore  = "restore"
)

type delivery struct {
	send record.Send
	told journal.Told
}

// cascade follows undone and revived messages from process to process.
type cascade struct {
	origin   *planner
	planners map[string]*planner
}

// followSends returns the planner of every process whose view changes, with p first.
// Each message is looked at once, so a cycle ends.
func (p *planner) followSends() ([]*planner, error) {
	c := cascade{origin: p, planners: map[string]*planner{p.tx.P.Name: p}}
	for more := true; more; {
		more = false
		for _, name := range slices.Sorted(maps.Keys(c.planners)) {
			sender := c.planners[name]
			before := len(sender.deliveries)
			sender.followReads()
			if err := c.follow(sender); err != nil {
				return nil, err
			}
			more = more || len(sender.deliveries) > before
		}
	}
	delete(c.planners, p.tx.P.Name)
	others := slices.SortedFunc(maps.Values(c.planners), func(a, b *planner) int { return cmp.Compare(a.tx.P.Name, b.tx.P.Name) })
	return append([]*planner{p}, others...), nil
}

func (c cascade) follow(sender *planner) error {
	type key struct {
		seq int64
		to  string
	}
	seen := map[key]bool{}
	for _, d := range sender.deliveries {
		seen[key{d.send.Seq, d.send.To}] = true
	}
	undid := sender.undid()[record.Effects]
	for _, send := range sender.tx.SendsIn(undid.Union(sender.revived()[record.Effects])) {
		receiver, exists := sender.tx.Join(send.To)
		undone := undid.Has(send.Seq)
		if seen[key{send.Seq, send.To}] || !exists || send.Foreign || !undone && send.TakenBy == uuid.Nil {
			continue
		}
		// A retry or a re-run of the message is the message's doing too.
		runs := receiver.RunsOfCopies(send.EventID)
		ran := len(runs) > 0
		d := delivery{send: send, told: journal.Told{Process: send.To, EventID: send.EventID, Action: keep}}
		if ran {
			d.told.Run = runs[len(runs)-1].Number
		}
		var err error
		switch {
		case !undone && ran && sender.partlyBack(send):
			sender.split = true
		case !undone:
			d.told.Action = restore
			if op, ok := receiver.Operation(send.TakenBy); ok && ran {
				err = c.planner(receiver).reverse(op)
			}
		case !c.origin.cascade:
		case ran:
			d.told.Action = revert
			err = c.planner(receiver).takeRuns(runs)
		case waits(receiver, send):
			d.told.Action = withdraw
		}
		if err != nil {
			return err
		}
		sender.deliveries = append(sender.deliveries, d)
	}
	return nil
}

// waits reports whether a message, or a copy of it, is still in its receiver's queue.
func waits(receiver *journal.Snapshot, send record.Send) bool {
	return slices.ContainsFunc(receiver.QueuedCopies(send.EventID), func(q record.Queued) bool { return q.Standing == record.Waiting })
}

// partlyBack reports whether another message that was taken back with this one stays
// undone. The receiver's runs went in one operation, and come back only together.
func (p *planner) partlyBack(send record.Send) bool {
	op, _ := p.tx.Operation(send.TakenBy)
	return slices.ContainsFunc(p.tx.SendsIn(op.Undid[record.Effects].Intersect(p.next[record.Effects])), func(other record.Send) bool {
		return other.To == send.To && other.TakenBy == send.TakenBy
	})
}

func (c cascade) planner(tx *journal.Snapshot) *planner {
	if c.planners[tx.P.Name] == nil {
		c.planners[tx.P.Name] = newPlanner(tx, c.origin.req, c.origin.mode)
	}
	return c.planners[tx.P.Name]
}
