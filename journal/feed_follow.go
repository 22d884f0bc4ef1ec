package journal

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// A follower holds at most followPage entries at a time, and takes no more once it has
// followBytes of them. So one that never reads costs little.
const (
	followPage  = 100
	followBytes = 256 << 10
)

// draftEnders are the entries that hold the model's text whole, or that abandon it.
var draftEnders = []record.Type{record.TypeToolCall, record.TypeReply, record.TypeFailure}

// Follower says what to do as a process changes. Its functions are called one at a time,
// outside any transaction, and an error from one ends Follow. A nil one is skipped.
type Follower struct {
	// After is the seq of the last entry that is not wanted. End means all that exist now.
	After int64
	Entry func(Entry) error
	Delta func(Delta) error
	// Changed is called once the entries so far were given, and then after each commit's.
	// Commits in quick succession may count as one.
	Changed func() error
}

// Follow gives a follower the entries after a seq, and then waits for more, until ctx
// ends or the follower returns an error. It waits out an outage. A follower that joins
// while the model writes gets the text so far as its first delta.
func (s *Store) Follow(ctx context.Context, name string, follower Follower) error {
	f := &following{Follower: follower, store: s, watcher: s.feed.watch(name)}
	defer s.feed.unwatch(f.watcher)
	err := f.catchUp(ctx)
	for err == nil {
		select {
		case <-f.watcher.committed:
			err = f.catchUp(ctx)
		case <-f.watcher.drafted:
			err = f.giveDelta()
		case <-s.feed.stopped:
			err = errClosed()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// following is a follower's place in the entries and in the draft.
type following struct {
	Follower
	store   *Store
	watcher *watcher

	// start is where the first read found the process, and is zero before that.
	start place
	// lastEnder is the newest entry that ends a draft, of those that were given or that
	// existed at the start.
	lastEnder Entry
	// given is the draft as far as the follower has it.
	given Delta
}

// catchUp gives the follower every entry that it lacks, with the draft in its place.
func (f *following) catchUp(ctx context.Context) error {
	for limit := followPage; ; {
		var page []Entry
		var now place
		lastEnder := f.lastEnder
		ok, err := f.store.readAs(ctx, f.watcher, func(tx *Tx) error {
			now = place{Process: tx.P.UUID, Head: tx.P.Head}
			if f.start == (place{}) {
				lastEnder = newestEnder(tx)
			}
			if f.After < now.Head {
				page = tx.Mark(tx.afterWithin(f.After, limit, followBytes))
			}
			return nil
		})
		if !ok {
			return err
		}
		if f.start == (place{}) {
			f.start, f.lastEnder, f.After = now, lastEnder, min(f.After, now.Head)
		}
		if now.Process != f.start.Process {
			return fault.New(fault.ProcessNotFound, "the process %q was replaced by another of that name", f.watcher.name)
		}
		for _, e := range page {
			if err := f.giveEntry(e); err != nil {
				return err
			}
		}
		if len(page) == 0 || page[len(page)-1].Seq >= now.Head {
			f.After = max(f.After, now.Head)
			return f.giveChange()
		}
		// Where entries are large, most of a full page would be read for nothing.
		limit = min(2*len(page), followPage)
	}
}

func newestEnder(tx *Tx) (newest Entry) {
	for _, kind := range draftEnders {
		e, _ := first(tx.Newest(span.Range{1, End}, kind, 1))
		if e.Seq > newest.Seq {
			newest = e
		}
	}
	return newest
}

func (f *following) giveEntry(e Entry) error {
	if err := f.giveDelta(); err != nil {
		return err
	}
	f.After = e.Seq
	kind, _ := record.ParseType(e.Type)
	if slices.Contains(draftEnders, kind) && e.Seq > f.lastEnder.Seq {
		f.lastEnder = e
	}
	if f.Entry == nil {
		return nil
	}
	return f.Entry(e)
}

func (f *following) giveChange() error {
	err := f.giveDelta()
	if err != nil || f.Changed == nil {
		return err
	}
	return f.Changed()
}

// giveDelta gives the follower what it lacks of the draft. It gives nothing while entries
// that precede the draft are still to come, or once an entry has ended it.
func (f *following) giveDelta() error {
	whole, after := f.store.feed.draftOf(f.watcher.name)
	reached := after.Process == f.start.Process && after.Head <= f.After
	if f.Delta == nil || whole.Text == "" || !reached || f.ended(whole.Run, after) {
		return nil
	}
	rest := whole
	if whole.sameAttempt(f.given) {
		if len(whole.Text) <= len(f.given.Text) {
			return nil
		}
		rest.Offset = len(f.given.Text)
		rest.Text = whole.Text[rest.Offset:]
	}
	f.given = whole
	return f.Delta(rest)
}

// ended reports whether an entry has ended a draft. A model may also go on writing for a
// moment after its run was interrupted.
func (f *following) ended(run int64, after place) bool {
	last := f.lastEnder
	runEnded := run < last.Run || run == last.Run && last.Type != record.TypeToolCall.String()
	return runEnded || after.Head < last.Seq
}
