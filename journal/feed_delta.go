package journal

import (
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

const (
	// maxDraft is how much of one attempt's text is streamed.
	maxDraft = 256 << 10
	// maxDrafts is how many processes can stream at once.
	maxDrafts = 1024
	// maxAttempts is far above maxDrafts, so that an attempt whose draft was evicted is
	// not taken for a new one.
	maxAttempts = 16 * maxDrafts
)

// Delta is a piece of the text that a model is writing. Deltas are not journaled. Those
// of one attempt arrive in order and with no gap, but may stop short of the end: the
// reply's entry has the whole text.
type Delta struct {
	Run     int64  `json:"run"`
	EventID string `json:"event_id"`
	// Attempt identifies one request to the model. A delta with a new Attempt replaces
	// the run's text so far.
	Attempt string `json:"attempt"`
	// Offset counts the bytes of the attempt's text that precede Text.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}

func (d Delta) sameAttempt(other Delta) bool {
	return d.Run == other.Run && d.Attempt == other.Attempt
}

func (d Delta) follows(previous Delta) bool {
	return d.sameAttempt(previous) && d.Offset == previous.Offset+len(previous.Text)
}

type attemptKey struct {
	process, attempt string
	run              int64
}

// place is a point in a process's journal.
type place struct {
	// Process tells it from an earlier one of the same name.
	Process uuid.UUID `json:"process"`
	Head    int64     `json:"head"`
}

// notePlace records how far a transaction saw. A host reads a process to build a prompt,
// so the place that it knows at the first delta is where the text belongs.
func (f *feed) notePlace(name string, seen place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known, _ := f.places.Get(name)
	if known.Process != seen.Process || known.Head < seen.Head {
		f.places.Add(name, seen)
	}
}

// draft is the text so far of a process's newest attempt. Followers share it, and each
// keeps only its place in it, so a slow one costs nothing and skips nothing.
type draft struct {
	// first is the delta that began it, and after is the entry that it follows.
	first Delta
	after place
	text  strings.Builder
}

// SendDelta shows text to those who follow a process, on any host. It never blocks. The
// text must be redacted already, and SendDelta sets Offset itself. The caller must have
// read the process through this store since its last tool call.
func (s *Store) SendDelta(name string, d Delta) {
	rest := strings.ToValidUTF8(d.Text, string(utf8.RuneError))
	offset := s.feed.advance(attemptKey{process: name, attempt: d.Attempt, run: d.Run}, len(rest))
	after, _ := s.feed.places.Get(name)
	for rest != "" && offset < maxDraft {
		end := min(len(rest), maxNoticeText)
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end--
		}
		piece := d
		piece.Offset, piece.Text = offset, rest[:end]
		s.feed.publish(notice{Name: name, Delta: &piece, After: after})
		offset, rest = offset+end, rest[end:]
	}
}

// advance counts more bytes of an attempt, and returns the offset of the first.
func (f *feed) advance(key attemptKey, size int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	offset, _ := f.offsets.Get(key)
	f.offsets.Add(key, offset+size)
	return offset
}

// extendDraft drops a delta that would leave a gap, or that belongs to an attempt which
// was replaced. The caller holds the mutex.
func (f *feed) extendDraft(name string, d Delta, after place) {
	current, ok := f.drafts.Get(name)
	switch {
	case d.Offset == 0:
		current = &draft{first: d, after: after}
		f.drafts.Add(name, current)
	case !ok || !d.sameAttempt(current.first) || d.Offset != current.text.Len():
		return
	}
	current.text.WriteString(d.Text)
	process := f.watched[name]
	if process == nil {
		return
	}
	for w := range process.watchers {
		w.drafted.send()
	}
}

// draftOf returns a process's draft as one delta, whose text is empty if there is none,
// and the entry that it follows.
func (f *feed) draftOf(name string) (whole Delta, after place) {
	f.mu.Lock()
	defer f.mu.Unlock()
	current, ok := f.drafts.Peek(name)
	if !ok {
		return Delta{}, place{}
	}
	whole = current.first
	whole.Text = current.text.String()
	return whole, current.after
}
