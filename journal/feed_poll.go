package journal

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	// pollInterval bounds how late a watcher learns of a commit that sends it no notice:
	// one by another program to a SQLite file, or by another host behind a pooler.
	pollInterval = 200 * time.Millisecond
	// backstopInterval replaces it while notices arrive, to make up for a lost one.
	backstopInterval = 2 * time.Second
)

func (f *feed) untilNextPoll() time.Duration {
	if f.relay != nil && f.relay.listening.Load() {
		return backstopInterval
	}
	return pollInterval
}

// poll checks all the watched processes with one query, for as long as there are any.
func (s *Store) poll(ctx context.Context) {
	for {
		select {
		case <-s.feed.polling:
		case <-ctx.Done():
			return
		}
		for sleep(ctx, s.feed.untilNextPoll()) {
			rows := s.feed.watchedRows()
			if len(rows) == 0 {
				break
			}
			s.pollOnce(ctx, rows)
		}
	}
}

func (s *Store) pollOnce(ctx context.Context, rows map[string]int64) {
	revisions, err := s.revisions(ctx, slices.Collect(maps.Values(rows)))
	if fault.Is(err, fault.Unavailable) {
		return
	}
	// After any other error all count as missing, so each watcher reads and meets it.
	for name, id := range rows {
		current, found := revisions[id]
		if !found {
			current = missing
		}
		s.feed.hear(notice{Name: name, Revision: current})
	}
}

// watchedRows returns the id of each watched process, by name.
func (f *feed) watchedRows() map[string]int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	rows := make(map[string]int64, len(f.watched))
	for name, process := range f.watched {
		rows[name] = process.id
	}
	return rows
}

func (s *Store) revisions(ctx context.Context, ids []int64) (map[int64]revision, error) {
	found := make(map[int64]revision, len(ids))
	err := s.transact(ctx, false, func(q *session) error {
		q.each(func(scan scanner) {
			var id int64
			var doc []byte
			scan(&id, &doc)
			found[id] = revisionOf(doc)
		}, `SELECT id, doc FROM processes WHERE id `+s.db.dialect().inNumbers, text(q.encode(ids)))
		return nil
	})
	return found, err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
