package undo_test

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestAThreadUndoesAFileThatAnOperationAcrossThreadsBroughtBack(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("notes", "workspace: ./work\nplugins: [{wasm: builtin:files, files: write}]")
	ada, bo := a.Thread("ada"), a.Thread("bo")
	for _, thread := range []rig.Agent{ada, bo} {
		thread.Put("shared.txt", thread.Name)
	}
	bo.Put("bo.txt", "bo")
	bo.Apply(rig.Undo(1))
	bo.Apply(rig.Redo())
	all := wire.Request{Operation: wire.Revert, Threads: wire.AllThreads, Deployment: 1}
	back := rig.Revert(a.Apply(all).RewindEntryID)
	back.Threads = wire.AllThreads
	a.Apply(back)

	bo.Apply(rig.Undo(2))
	check.Equal(t, r.File("work/shared.txt"), ada.Name)
	check.Equal(t, len(r.Tree("work")), 1)
}
