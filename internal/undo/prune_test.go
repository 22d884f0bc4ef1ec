package undo_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestPruningChangesNeitherTheViewNorTheEffects(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	a.Call("charge", `{"order":"A"}`)
	a.Apply(rig.Undo(1))
	a.Say("set k to 1")
	a.Say("set k to 2")
	before := viewOf(a)
	dry := check.Must(r.Prune(r.Ctx, "shop", service.PruneOptions{KeepRuns: 1, DryRun: true}))(t)
	pruned := check.Must(r.Prune(r.Ctx, "shop", service.PruneOptions{KeepRuns: 1}))(t)
	check.Equal(t, pruned.Runs, 2)
	check.Equal(t, pruned.Entries, dry.Entries)
	check.Equal(t, int64(bytes.Count(unzip(t, pruned.Archive), []byte(`{"entry":`))), pruned.Entries)
	check.Equal(t, viewOf(a), before)
	check.Equal(t, a.Statuses(), []string{"needs_compensation"})

	check.Fails(t, fault.EntryPruned)(a.Try(rig.Rewind("run:2")))
	a.Apply(rig.Undo(1))
	check.Equal(t, a.State(), `{"k":1}`)
	check.Fails(t, fault.EntryPruned)(a.Try(rig.Undo(1)))

	moved := a.CopyTo(rig.New(t), "shop")
	check.Must(moved.Compensate())(t)
	moved.Apply(rig.Redo())
	check.Equal(t, moved.State(), `{"k":2}`)
	check.Equal(t, moved.Statuses(), []string{"compensated"})
	check.Equal(t, moved.Say("hello").Number, 4)
}

func unzip(t *testing.T, path string) []byte {
	t.Helper()
	zipped := check.Must(os.ReadFile(path))(t)
	reader := check.Must(gzip.NewReader(bytes.NewReader(zipped)))(t)
	return check.Must(io.ReadAll(reader))(t)
}

func TestPruningByAgeKeepsARecentUndo(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Pricing("p")
	lastRun := a.Entries("checkpoint")[1].Timestamp
	check.Eventually(t, "a gap", func() bool { return time.Since(lastRun) > time.Second })
	a.Apply(rig.Undo(1))
	pruned := check.Must(r.Prune(r.Ctx, "p", service.PruneOptions{OlderThan: time.Since(lastRun.Add(time.Millisecond))}))(t)
	check.Equal(t, pruned.Runs, 2)
	a.Apply(rig.Redo())
	check.Equal(t, a.State(), `{"discount_pct":90}`)
}

func TestAPrunedOperationIsNotAppliedAgain(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	a.Say("set a to 1")
	id := a.Apply(rig.Undo(1), rig.RequestID("r-1")).RewindEntryID
	a.Say("set a to 2")
	check.Must(r.Prune(r.Ctx, "p", service.PruneOptions{KeepRuns: 1}))(t)

	check.Lacks(t, a.Export().String(), `"ticket":"`+id)
	check.Fails(t, fault.EntryPruned)(a.Try(rig.Undo(1), rig.RequestID("r-1")))
	check.Equal(t, a.State(), `{"a":2}`)
	check.Empty(t, r.Jobs())
}
