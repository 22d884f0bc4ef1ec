package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/host"
)

// apply times a live operation, until the process has resumed.
func (a *agent) apply(op host.Operation) (result host.Result, seconds float64, err error) {
	seconds, err = timed(func() (err error) {
		result, err = a.Apply(a.ctx, a.name, op)
		return err
	})
	return result, seconds, err
}

func (b *bench) rewind() (err error) {
	sizes := []int{b.size(1_000_000, 20_000), 1000}
	var sides []side
	var a *agent
	for _, entries := range sizes {
		if a, err = b.newAgent(entries/turnEntries, ""); err != nil {
			return err
		}
		sides = append(sides, side{fmt.Sprintf("a rewind, from %s entries on", count(entries)), 3, a.rewindLastRun})
	}
	title := fmt.Sprintf("A live rewind of the last run at %s entries, against one at %s", count(sizes[0]), count(sizes[1]))
	if err := b.compare(report.Result{Title: title, Target: report.Target{Bound: 1.5}}, 11, sides[0], sides[1]); err != nil {
		return err
	}
	turn, err := b.temporalBytesOf(a.turn)
	if err != nil {
		return err
	}
	both, err := b.temporalBytesOf(a.rewindLastRun)
	b.note("A turn adds %s to Temporal's database, and a rewind %s.", report.Bytes.Format(turn), report.Bytes.Format(both-turn))
	return err
}

func (a *agent) rewindLastRun() (float64, error) {
	if _, err := a.turn(); err != nil {
		return 0, err
	}
	result, seconds, err := a.apply(host.Rewind(fmt.Sprint("run:", a.turns)))
	if err == nil && (result.Plan.MessagesRemoved != 2 || len(result.Plan.State) != 1) {
		err = fmt.Errorf("the rewind took out %d messages and %d keys", result.Plan.MessagesRemoved, len(result.Plan.State))
	}
	return seconds, err
}

func (b *bench) promptise() error {
	entries := b.size(100_000, 5000)
	turns := entries / turnEntries
	middle := turns / 2
	peer, err := b.startPeer("promptise_peer.py", filepath.Join(b.scratch, "promptise"))
	if err != nil {
		return err
	}
	if err := peer.seed(turns); err != nil {
		return err
	}
	a, err := b.newAgent(turns, "")
	if err != nil {
		return err
	}
	theirs := side{"Promptise, offline", 1, func() (float64, error) { return peer.call("rewind", middle) }}
	ours := side{"Unstitch, live", 3, func() (float64, error) { return a.rewindTo(middle) }}
	return b.compare(report.Result{
		Title:  fmt.Sprintf("Plan and apply to the middle of %s entries: times faster than Promptise", count(entries)),
		Target: report.Target{Bound: 120, AtLeast: true},
	}, 3, theirs, ours)
}

// rewindTo times a plan and its application, and then brings the history back.
func (a *agent) rewindTo(run int) (float64, error) {
	op := host.Rewind(fmt.Sprint("run:", run))
	var result host.Result
	seconds, err := timed(func() error {
		plan, err := a.Plan(a.ctx, a.name, op)
		if err == nil {
			op.PlanID = plan.PlanID
			result, err = a.Apply(a.ctx, a.name, op)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if want := int64(2 * (a.turns - run + 1)); result.Plan.MessagesRemoved != want {
		return 0, fmt.Errorf("the rewind took out %d messages, not %d", result.Plan.MessagesRemoved, want)
	}
	_, _, err = a.apply(host.Redo())
	return seconds, err
}

func (b *bench) files() error {
	sizes := []int{b.size(100_000, 2000), 100}
	var sides []side
	for _, files := range sizes {
		a, err := b.newAgent(0, "workspace: ./work\nplugins: [{wasm: \"builtin:files\", files: write}]\n")
		if err != nil {
			return err
		}
		if err := fill(filepath.Join(a.home, "work"), files); err != nil {
			return err
		}
		sides = append(sides, side{fmt.Sprintf("an undo among %s files", count(files)), 2, a.undoFiles})
	}
	title := fmt.Sprintf("Undoing a 3-file run among %s files, against one among %d", count(sizes[0]), sizes[1])
	return b.compare(report.Result{Title: title, Target: report.Target{Bound: 1.2}}, 11, sides[0], sides[1])
}

// fill makes files in ten directories, so that those of the run lie among a tenth of them.
func fill(workspace string, files int) error {
	const directories = 10
	for i := range files {
		dir := filepath.Join(workspace, fmt.Sprint("d", i%directories))
		if i < directories {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("f%d.txt", i/directories)), fmt.Appendln(nil, i), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) undoFiles() (float64, error) {
	a.turns++
	text, _, _ := message(a.turns)
	if err := a.ask("write "+text, "Written."); err != nil {
		return 0, err
	}
	result, seconds, err := a.apply(host.Undo(1))
	if err == nil && len(result.Plan.Files) != 3 {
		err = fmt.Errorf("the undo changed %v", result.Plan.Files)
	}
	return seconds, err
}
