package service_test

import (
	"io"
	"os"
	"runtime"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestACopyTouchesNothingOfItsOriginal(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	listener := r.Deploy("b", "triggers: [{type: message, topic: news}]")
	a := r.Deploy("a", "workspace: ./work\nplugins: [{wasm: 'builtin:files', files: write}, {wasm: 'builtin:messages'}]")
	a.Put("f", "x")
	a.Say("relay news hello")
	copied := a.CopyTo(r, "copy")
	check.Equal(t, r.File("data/forks/copy/f"), "x")

	copied.Apply(rig.Revert("run:1..2"), rig.Cascade)
	check.Equal(t, r.File("data/forks/copy/f"), rig.Absent)
	check.Equal(t, r.File("work/f"), "x")
	check.Equal(t, listener.Roles(), []string{"user", "assistant"})
}

// readerFunc runs when a reader reaches it.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestAKilledImportLeavesNoFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot lose its name")
	}
	r := rig.New(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("p", "")
	a.Say("hello")
	export := a.Export()

	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	midway := readerFunc(func() { check.Empty(t, check.Must(os.ReadDir(temporary))(t)) })
	check.Must(r.Import(r.Ctx, io.MultiReader(export, midway), "copy"))(t)
}
