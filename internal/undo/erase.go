package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Erased is what an erasure removed.
type Erased struct {
	// Threads counts an agent's. Runs and Entries include theirs.
	Threads, Runs, Entries int64
	// Workspaces holds the directories that were removed, and Kept one that is the user's own.
	Workspaces []string
	Kept       string
}

// Erase removes a thread, or an agent with its threads, from the journal and the disk.
// Unless forced, it refuses while any of their effects needs an operator or is held.
func (c *Core) Erase(ctx context.Context, name, actor string, force bool) (erased Erased, err error) {
	job, end := c.StartJob("delete", name)
	defer end()
	name = record.StoredName(name)
	var total int64
	mayErase := func(tx *journal.Tx) error {
		if tx.P.Hold != nil {
			return fault.New(fault.RewindBusy, "%s is being rewound", tx.P.Name).WithHint("Try again when that has ended.")
		}
		if open := tx.CountUnsettled(); open > 0 && !force {
			return fault.New(fault.EffectStands, "%d of the effects of %s are held, in doubt or marked, and their record would go too", open, tx.P.Name).
				WithHint("Cancel, compensate or resolve them, or erase them all the same with --force.")
		}
		return nil
	}
	// Stopped, it takes no events, and so begins no more threads.
	err = c.Write(ctx, name, func(tx *journal.Tx) error {
		if err := mayErase(tx); err != nil {
			return err
		}
		total = tx.CountThreads(journal.AllThreads) + 1
		process.Stop(tx, "erased by "+actor, true)
		for _, e := range tx.EffectsIn(span.Of(1, tx.P.Head), 0, func(e *record.Effect) bool { return e.Exchange.Outcome == record.Held }) {
			// It never leaves, so it must not count against the agent's limits.
			tx.Unclaim(e.Call)
		}
		return nil
	})
	// What was in flight has been given up on, and is no reason to stop halfway.
	force = true
	for more := true; more && err == nil; {
		var threads []string
		threads, err = Read(ctx, c, name, func(tx *journal.Snapshot) ([]string, error) {
			return tx.Threads(journal.AllThreads, journal.End, eraseBatch), nil
		})
		more = len(threads) > 0
		for _, thread := range threads {
			job.Report(erased.Threads, total)
			erased.Threads++
			if err = c.eraseOne(ctx, thread, actor, mayErase, &erased); err != nil {
				break
			}
		}
	}
	if err == nil {
		err = c.eraseOne(ctx, name, actor, mayErase, &erased)
	}

	return erased, err
}

const (
	eraseBatch = 100
	// maxNamedWorkspaces bounds the list of removed directories.
	maxNamedWorkspaces = 200
)

// eraseOne removes the files first: only the journal knows where they are, so after a
// failure there the erasure can be asked for again.
func (c *Core) eraseOne(ctx context.Context, name, actor string, check func(*journal.Tx) error, erased *Erased) error {
	if err := c.stopCommand(ctx, name, actor); err != nil {
		return err
	}
	var paths []string
	err := c.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		erased.Runs += tx.P.Runs
		erased.Entries += tx.P.Head - tx.P.Pruned
		if c.DataDir != "" {
			paths, err = archivesOf(c.DataDir, tx.P)
			paths = append(paths, datadir.ShellHome(c.DataDir, tx.P.UUID.String()))
		}
		d, unreadable := tx.Deployment(tx.P.Deployment)
		if unreadable != nil || d.Manifest.Workspace == nil {
			return err
		}
		w := d.Manifest.Workspace
		if w.Within == "" && (tx.P.Thread != "" || w.Path != filepath.Join(c.DataDir, "forks", tx.P.Name)) {
			erased.Kept = w.Path
			return err
		}
		paths = append(paths, w.Path)
		if len(erased.Workspaces) < maxNamedWorkspaces {
			erased.Workspaces = append(erased.Workspaces, w.Path)
		}
		return err
	})
	for _, path := range paths {
		err = errors.Join(err, datadir.Remove(path))
	}
	if err != nil {
		return err
	}
	return c.Store.Erase(ctx, name, actor, check)
}

// stopCommand ends a process's command, which could otherwise write its files again.
func (c *Core) stopCommand(ctx context.Context, name, actor string) error {
	running, err := Read(ctx, c, name, func(tx *journal.Snapshot) (bool, error) { return tx.P.Command() != nil, nil })
	if err != nil || !running {
		return err
	}
	err = c.Write(ctx, name, func(tx *journal.Tx) error {
		process.Stop(tx, "erased by "+actor, true)
		return nil
	})
	if err == nil {
		_, err = c.awaitInterrupt(ctx, name)
	}
	return err
}

func archivesOf(dataDir string, p *record.Process) (paths []string, err error) {
	dir := filepath.Join(dataDir, "archive")
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), fmt.Sprintf("%s-%.8s-before-", p.Name, p.UUID.String())) {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return paths, err
}
