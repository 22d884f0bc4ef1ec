package service_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestASecretInAFilesNameIsNotShown(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "workspace: ./work\nshell: {sandbox: none, approval: false, env: {KEY: '${PAY_KEY}'}}")
	a.Call("run_command", `{"command":"echo one >dump-$KEY.txt"}`)
	file := filepath.Join(r.Dir, "work", "dump-"+rig.PayKey+".txt")
	hidden := func(view any, err error) {
		t.Helper()
		check.OK(t, err)
		text := string(check.Must(json.Marshal(view))(t))
		check.Lacks(t, text, rig.PayKey)
		check.Contains(t, text, "dump-[REDACTED].txt")
	}
	undo := rig.Undo(1)
	undo.Diff = true
	hidden(a.Runs(), nil)
	hidden(a.Entries("file_change"), nil)
	hidden(r.Run(r.Ctx, "p", 1, service.RunQuery{Diff: true}))
	hidden(r.Blame(r.Ctx, "p", filepath.Base(file)))
	hidden(r.Plan(r.Ctx, "p", undo))

	check.OK(t, os.WriteFile(file, []byte("edited\n"), 0o644))
	hidden(r.Plan(r.Ctx, "p", undo))
	undo.Conflicts = "overwrite"
	hidden(r.Apply(r.Ctx, "p", undo))
	hidden(a.Entries(""), nil)
	check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(file)))(t)), 0)
	a.Say("hello")
	check.Lacks(t, r.Sent(), rig.PayKey)
}
