package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/journal"
)

// FileVersion is one change to a file of an attached project.
type FileVersion struct {
	Timestamp time.Time `json:"timestamp"`
	// Action is "create", "edit" or "delete".
	Action string `json:"action"`
	// Turn made the change, in Session and for Prompt. Otherwise Operation did: "undo", "redo",
	// "revert" or "rewind". With neither, it was made outside any turn, at some time before Timestamp.
	Turn      int64  `json:"turn,omitempty"`
	Session   string `json:"session,omitempty"`
	Prompt    string `json:"prompt,omitempty" outside:"yes"`
	Operation string `json:"operation,omitempty"`
	// Target names the point just before the change, for show and rewind.
	Target string `json:"target,omitempty"`
	// Bytes is the size that it left, if that content is still saved.
	Bytes   *int64 `json:"bytes,omitempty"`
	Undone  bool   `json:"undone,omitempty"`
	Private bool   `json:"private,omitempty"`
}

// sessionChange is a file_change entry of one of a project's sessions.
type sessionChange struct {
	session *journal.Snapshot
	entry   Entry
	record.FileChange
}

// changesInProject returns what all sessions and operations did to a file, oldest first.
func changesInProject(tx *journal.Snapshot, name string) (changes []sessionChange) {
	for _, session := range tx.Sessions(time.Time{}) {
		first := len(changes)
		for _, e := range session.FileHistory(name, 1) {
			change := journal.Data[record.FileChange](session, e)
			last := len(changes) - 1
			switch {
			case !change.Displaced:
				changes = append(changes, sessionChange{session, e, change})
			case last < first:
			case change.Kept:
				changes = changes[:last]
			default:
				changes[last].Before = change.Before
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b sessionChange) int { return a.entry.Timestamp.Compare(b.entry.Timestamp) })
	return slices.DeleteFunc(changes, func(c sessionChange) bool { return !c.Before.IsFile() && !c.After.IsFile() })
}

// FileHistory returns the versions of a file in an attached project, oldest first.
func (s *Service) FileHistory(ctx context.Context, name string) ([]FileVersion, error) {
	if err := rewind.CheckPaths([]string{name}); err != nil {
		return nil, err
	}
	return readProject(ctx, s, func(tx *journal.Snapshot) ([]FileVersion, error) {
		versions := []FileVersion{}
		changes := changesInProject(tx, path.Clean(name))
		for i, c := range changes {
			if i > 0 && changes[i-1].After != c.Before {
				outside := tree.Change{Before: changes[i-1].After, After: c.Before, Private: c.Private}
				versions = append(versions, versionAfter(tx, outside, c.entry.Timestamp))
			}
			versions = append(versions, c.describe())
		}
		return versions, nil
	})
}

func versionAfter(tx *journal.Snapshot, change tree.Change, at time.Time) FileVersion {
	v := FileVersion{Timestamp: at, Action: actionOf(change), Private: change.Private}
	if size, err := tx.BlobSize(change.After.Hash); err == nil && change.After.IsFile() {
		v.Bytes = &size
	}
	return v
}

func (c sessionChange) describe() FileVersion {
	v := versionAfter(c.session, c.Change, c.entry.Timestamp)
	v.Target = c.entry.ID
	if op, ok := c.session.Entry(c.Operation); ok {
		v.Operation = journal.Data[record.Rewind](c.session, op).Operation
		v.Target = op.ID
	} else if turn, ok := c.session.Turn(turnOf(c.session, c.entry)); ok {
		event, _ := c.session.Event(turn.Runs[0])
		v.Turn = turn.Number
		v.Session = c.session.P.Title()
		v.Prompt = event.Text()
		v.Target = fmt.Sprintf("run:%d", turn.Number)
		v.Undone = c.session.Dead()[record.Files].Has(c.entry.Seq)
	}
	return v
}

// OpenFile returns a file of an attached project as it was just before a target. With no target it
// is the newest version that was saved, which for a deleted file is its last. A private file is refused.
func (s *Service) OpenFile(ctx context.Context, name, at string) (io.ReadCloser, error) {
	if err := rewind.CheckPaths([]string{name}); err != nil {
		return nil, err
	}
	agents, err := s.core.AttachedAgents(ctx)
	if err != nil {
		return nil, err
	}
	hash, err := readProject(ctx, s, func(tx *journal.Snapshot) (string, error) { return contentAt(tx, agents, path.Clean(name), at) })
	if err != nil {
		return nil, err
	}
	content, _, err := s.core.Store.OpenBlob(ctx, hash)
	return content, err
}

func contentAt(tx *journal.Snapshot, agents []string, name, at string) (hash string, err error) {
	version, private := turn.Saved(tx, agents, name)
	changes := changesInProject(tx, name)
	if !version.IsFile() && at == "" && len(changes) > 0 {
		last := changes[len(changes)-1]
		version = cmp.Or(last.After, last.Before)
	}
	if at != "" {
		since, err := timeOf(tx, at)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(changes, func(c sessionChange) bool { return !c.entry.Timestamp.Before(since) }); i >= 0 {
			version = changes[i].Before
		}
	}
	private = private || slices.ContainsFunc(changes, func(c sessionChange) bool { return c.Private })
	switch {
	case !version.IsFile():
		return "", fault.New(fault.NotFound, "no file %.200q was saved at that point", name).WithHint("List its versions with: unstitch history PATH")
	case private || tx.IsPrivate(version.Hash):
		return "", fault.New(fault.WriteDenied, "%.200q is private, so it is restored and never shown", name).
			WithHint("Put a version back with: unstitch rewind TARGET --path PATH")
	}
	return version.Hash, nil
}

// timeOf returns when a target was. A time is itself, although nothing may have happened since.
func timeOf(tx *journal.Snapshot, target string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339Nano, target); err == nil {
		return at, nil
	}
	_, e, err := rewind.ProjectTarget(tx, target)
	return e.Timestamp, err
}
