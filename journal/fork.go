package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// forkBatch is how many entries a fork copies in one transaction.
const forkBatch = 100

// ForkPlan says what a fork copies: the view of Origin.Of just before the entry Before.
type ForkPlan struct {
	Name     string
	Origin   record.Fork
	Before   int64
	Progress func(done, total int64)
	// Threads holds the threads that it copies too, each with its key as its Name.
	Threads []ForkPlan
}

// Fork creates a process whose conversation and state are a copy of another's, whole or not
// at all. It inherits no effects, runs or waiting events, but all that counts against its
// tools' limits. The last of its short transactions runs finish, and makes it visible.
func (s *Store) Fork(ctx context.Context, plan ForkPlan, finish func(child *Tx) error) error {
	p, seqs, err := s.planned(ctx, plan)
	if err != nil {
		return err
	}
	staged, err := s.stage(ctx, p)
	if err != nil {
		return err
	}
	err = copyView(ctx, staged, plan, seqs)
	for i := 0; i < len(plan.Threads) && err == nil; i++ {
		err = forkThread(ctx, staged, plan.Threads[i])
		plan.Progress(int64(i+1), int64(len(plan.Threads)))
	}
	if err == nil {
		err = staged.publish(ctx, func(child *Tx) error {
			original, err := plan.original(child)
			if err != nil {
				return err
			}
			child.exec(`INSERT INTO claims SELECT ?, call_id, tool, once, day, amounts FROM claims WHERE pid = ?`, child.id, original.agentID)
			return finish(child)
		})
	}
	if err != nil {
		staged.discard(context.WithoutCancel(ctx))
	}
	return err
}

// planned returns a fork's record, and the entries that it copies.
func (s *Store) planned(ctx context.Context, plan ForkPlan) (p *record.Process, seqs []int64, err error) {
	p = newProcess(plan.Name)
	p.Fork = &plan.Origin
	p.Digest.Stale = true
	err = s.Read(ctx, plan.Origin.Of, func(tx *Tx) error {
		seqs = tx.viewEntries(plan.Before)
		p.Redacted = tx.P.Redacted
		return nil
	})
	return p, seqs, err
}

func forkThread(ctx context.Context, agent *staging, plan ForkPlan) error {
	p, seqs, err := agent.store.planned(ctx, plan)
	if err != nil {
		return err
	}
	p.Thread = plan.Name
	thread, err := agent.stageThread(ctx, p)
	if err != nil {
		return err
	}
	plan.Progress = func(int64, int64) {}
	return copyView(ctx, thread, plan, seqs)
}

// original locks the process that is being copied, and checks that it still has the view.
func (plan ForkPlan) original(child *Tx) (*Tx, error) {
	original, ok := child.join(plan.Origin.Of)
	switch {
	case !ok:
		return nil, errNoProcess(plan.Origin.Of)
	case plan.Before < original.P.Horizon:
		return nil, fault.New(fault.EntryPruned, "the target was pruned while the fork was made")
	}
	return original, nil
}

// viewEntries returns the live messages just before seq, and then each key's last write.
func (tx *Snapshot) viewEntries(before int64) (seqs []int64) {
	for _, r := range tx.Live(record.Conversation, before) {
		seqs = append(seqs, column[int64](tx.session, `SELECT seq FROM messages WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq`, tx.id, r[0], r[1])...)
	}
	bySeq := func(a, b record.Pointer) int { return cmp.Compare(a.Seq, b.Seq) }
	for _, pointer := range slices.SortedFunc(maps.Values(tx.PointersBefore(before)), bySeq) {
		seqs = append(seqs, pointer.Seq)
	}
	return seqs
}

func copyView(ctx context.Context, staged *staging, plan ForkPlan, seqs []int64) error {
	for batch := range slices.Chunk(seqs, forkBatch) {
		err := staged.write(ctx, func(child *Tx) error {
			original, err := plan.original(child)
			if err != nil {
				return err
			}
			for _, seq := range batch {
				e, ok := original.Entry(seq)
				if !ok {
					return corrupt("entry %d of %s is missing", seq, plan.Origin.Of)
				}
				child.Append(0, original.inheritance(e))
			}
			return nil
		})
		if err != nil {
			return err
		}
		plan.Progress(staged.process.Head, int64(len(seqs)))
	}
	return nil
}

// inheritance returns what a fork gets for a message or a write.
func (tx *Snapshot) inheritance(e Entry) record.Payload {
	if write, ok := tx.payload(e).(record.Write); ok {
		return record.Write{Key: write.Key, Plugin: write.Plugin, Value: write.Value, Deleted: write.Deleted, Source: "fork"}
	}
	message, event := tx.Message(e)
	if event != nil {
		return record.Inherited{Role: message.Role, Event: event}
	}
	return record.Inherited{Role: message.Role, Content: message.Content}
}
