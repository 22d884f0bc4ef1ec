package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	filesPerDirectory = 100
	changesPerScan    = 10
)

// snapshotter saves a tree's files.
type snapshotter interface {
	// reset forgets all that was saved.
	reset() error
	// snapshot saves what has changed, and returns its seconds and how many files those were.
	snapshot() (seconds float64, files int, err error)
}

// sourceTree is a directory of text files of 2 KB, no two of which are the same.
type sourceTree struct {
	dir           string
	files, writes int
}

func (t *sourceTree) write(file int) error {
	const messages = 10
	var content strings.Builder
	for line := range messages {
		text, _, _ := message(t.writes*messages + line)
		content.WriteString(text + "\n")
	}
	t.writes++
	directory := file / filesPerDirectory
	dir := filepath.Join(t.dir, fmt.Sprint("d", directory%10), fmt.Sprint("d", directory))
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprintf("f%d.txt", file)), []byte(content.String()), 0o644))
}

func (b *bench) scans() error {
	tree := &sourceTree{dir: filepath.Join(b.scratch, "work"), files: b.size(100_000, 2000)}
	for file := range tree.files {
		if err := tree.write(file); err != nil {
			return err
		}
	}
	ours, theirs := &scanner{bench: b}, &shadowGit{bench: b, work: tree.dir}
	b.onClose(ours.close)
	err := b.compare(report.Result{
		Title:  fmt.Sprintf("The first scan of %s files: times faster than a shadow git repository", count(tree.files)),
		Target: report.Target{Bound: 3, AtLeast: true},
	}, 3, tree.first("shadow git", theirs), tree.first("Unstitch", ours))
	if err != nil {
		return err
	}
	return b.compare(report.Result{
		Title:  fmt.Sprintf("A scan with %d changes among %s files, against a shadow git repository", changesPerScan, count(tree.files)),
		Target: report.Target{Bound: 1},
	}, 11, tree.later("Unstitch", ours), tree.later("shadow git", theirs))
}

func (t *sourceTree) first(name string, s snapshotter) side {
	return side{name, 1, func() (float64, error) {
		if err := s.reset(); err != nil {
			return 0, err
		}
		return expectSaved(s, t.files)
	}}
}

func (t *sourceTree) later(name string, s snapshotter) side {
	return side{name, 2, func() (float64, error) {
		// This one takes in the other side's changes.
		if _, _, err := s.snapshot(); err != nil {
			return 0, err
		}
		const stride = 7919
		for range changesPerScan {
			if err := t.write(t.writes * stride % t.files); err != nil {
				return 0, err
			}
		}
		return expectSaved(s, changesPerScan)
	}}
}

func expectSaved(s snapshotter, want int) (float64, error) {
	seconds, files, err := s.snapshot()
	if err == nil && files != want {
		err = fmt.Errorf("it saved %d files, not %d", files, want)
	}
	return seconds, err
}

// scanner is a journal with one process, whose first run is open.
type scanner struct {
	*bench
	store   *journal.Store
	scanned bool
}

func (s *scanner) close() error {
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}

func (s *scanner) reset() error {
	data := filepath.Join(s.scratch, "data")
	if err := errors.Join(s.close(), os.RemoveAll(data), os.Mkdir(data, 0o700)); err != nil {
		return err
	}
	where, err := dsn.Parse("sqlite", data)
	if err != nil {
		return err
	}
	s.scanned = false
	if s.store, err = journal.Open(s.ctx, &where); err != nil {
		return err
	}
	m, _, err := manifest.Parse([]byte("name: agent\nworkspace: ./work"), filepath.Join(s.scratch, "agent.agent"))
	if err != nil {
		return err
	}
	return s.store.Upsert(s.ctx, m.Name, func(tx *journal.Tx) error {
		tx.Deploy(&manifest.Deployment{Manifest: *m}, nil, "deployed")
		process.Start(tx, "deployed")
		if _, err := process.Accept(tx, record.Trigger{TriggerType: record.TriggerManual, EventID: uuid.NewString(), Payload: []byte("{}")}); err != nil {
			return err
		}
		return process.OpenRun(tx, record.Start{})
	})
}

func (s *scanner) snapshot() (seconds float64, files int, err error) {
	req := placing.ScanRequest{Process: "agent"}
	if s.scanned {
		req.Run = 1
	}
	seconds, err = timed(func() error {
		found, err := (&placing.Placer{Store: s.store}).Record(s.ctx, req)
		if err == nil {
			files = len(found.Changes)
		}
		return err
	})
	if err == nil && !s.scanned {
		err = s.store.Read(s.ctx, req.Process, func(tx *journal.Tx) error {
			files = len(tx.ScannedHashes())
			return nil
		})
	}
	s.scanned = true
	return seconds, files, err
}

// shadowGit is a repository outside the tree, in which coding agents keep their checkpoints.
type shadowGit struct {
	*bench
	work string
	// last is the tree object of the last snapshot.
	last string
}

func (g *shadowGit) git(args ...string) (string, error) {
	cmd := exec.CommandContext(g.ctx, "git", args...)
	cmd.Dir = g.work
	cmd.Env = []string{"GIT_DIR=" + filepath.Join(g.scratch, "shadow"), "GIT_WORK_TREE=" + g.work, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (g *shadowGit) reset() (err error) {
	if err := os.RemoveAll(filepath.Join(g.scratch, "shadow")); err != nil {
		return err
	}
	if _, err := g.git("init"); err != nil {
		return err
	}
	g.last, err = g.git("write-tree")
	return err
}

func (g *shadowGit) snapshot() (seconds float64, files int, err error) {
	before := g.last
	seconds, err = timed(func() (err error) {
		if _, err := g.git("add", "--all"); err != nil {
			return err
		}
		g.last, err = g.git("write-tree")
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	names, err := g.git("diff-tree", "-r", "--name-only", before, g.last)
	return seconds, len(strings.Fields(names)), err
}
