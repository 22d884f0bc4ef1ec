package chat

import (
	"context"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// retryPause comes before each attempt to reach a host that did not answer.
const retryPause = 300 * time.Millisecond

// watcher reads the process's stream, so that the session looks only when there is news.
type watcher struct {
	// news is signalled for anything that the interface should show.
	news chan struct{}
	// retry signals it after a read of the journal has failed.
	retry *time.Timer
	// seen is the newest entry on the stream. Only run and its callbacks use it.
	seen int64

	mu sync.Mutex
	// changed reports an entry, a new status or a broken stream since the last take.
	changed bool
	writing unfinished
}

// unfinished is the text that the model is writing.
type unfinished struct {
	attempt, text string
	// after is the entry that it follows.
	after int64
}

func newWatcher(after int64) *watcher {
	return &watcher{news: make(chan struct{}, 1), changed: true, seen: after}
}

// run follows the process until ctx ends.
func (w *watcher) run(ctx context.Context, client *api.Client, name string) {
	for {
		// The session finds out for itself why the stream broke.
		_ = client.Follow(ctx, name, service.Follower{After: w.seen, OnEntry: w.takeEntry, OnDelta: w.takeDelta, OnStatus: w.takeStatus})
		w.noteChange()
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) takeEntry(e journal.Entry) error {
	w.seen = e.Seq
	w.noteChange()
	return nil
}

func (w *watcher) takeStatus(service.Status) error {
	w.noteChange()
	return nil
}

func (w *watcher) takeDelta(d journal.Delta) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := w.writing.text[:min(d.Offset, len(w.writing.text))]
	w.writing = unfinished{attempt: d.Attempt, text: kept + d.Text, after: w.seen}
	w.signal()
	return nil
}

func (w *watcher) noteChange() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = true
	w.signal()
}

// retryLater signals news after a pause, in case the stream has none.
func (w *watcher) retryLater() {
	if w.retry != nil {
		w.retry.Stop()
	}
	w.retry = time.AfterFunc(retryPause, w.signal)
}

func (w *watcher) signal() {
	select {
	case w.news <- struct{}{}:
	default:
	}
}

// take returns whether the process has changed since the last call, and the model's text.
func (w *watcher) take() (changed bool, writing unfinished) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed, w.changed = w.changed, false
	return changed, w.writing
}
