package host_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/workflows"
)

var saveHistories = flag.String("save-histories", "", "save workflow histories for the replay test, with this prefix to their names")

// TestHistoriesReplay plays a story that takes every path of the workflows, and
// replays it. With -save-histories it keeps it for the test in package workflows.
func TestHistoriesReplay(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("shop", carefulShop)
	eventID := a.send(`call charge {"order":"A"}`)
	a.signal("approve", fmt.Sprintf(`{"id":%q}`, a.approval()))
	a.wait(eventID)
	a.signal("message", `{"text":"hang"}`)
	a.until("the run", func(s host.Status) bool { return s.OpenRun == 2 })
	check.Fails(t, fault.RewindBusy)(a.try(host.Undo(1), rig.NoWait))
	compensated := a.apply(host.Rewind("run:1"), rig.Compensate, rig.Interrupt)
	a.signal("redo", `{"mode":"both"}`)
	a.say("set k to 1")
	a.signal("undo", `{}`)
	a.signal("stop", `{}`)
	check.Eventually(t, "the end", func() bool { return a.query().State == "stopped" })

	coder := w.deploy("coder", rig.Files)
	coder.put("f", "x")
	restored := coder.apply(host.Undo(1))

	thread := coder.thread("t")
	thread.say("hello")
	coder.signal("undo", `{"thread":"t"}`)
	thread.rewoundTimes(1)

	for name, id := range map[string]string{
		"process":    a.workflowID(),
		"thread":     thread.workflowID(),
		"compensate": compensated.RewindEntryID,
		"restore":    restored.RewindEntryID,
	} {
		if name != "process" {
			check.OK(t, w.temporal.GetWorkflow(w.ctx, id, "").Get(w.ctx, nil))
		}
		saved := w.history(id)
		options := worker.WorkflowReplayerOptions{Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor()}}
		replayer := check.Must(worker.NewWorkflowReplayerWithOptions(options))(t)
		workflows.Register(replayer)
		check.OK(t, replayer.ReplayWorkflowHistory(nil, saved))
		if *saveHistories != "" {
			text := check.Must(temporalproto.CustomJSONMarshalOptions{}.Marshal(saved))(t)
			check.OK(t, os.WriteFile(filepath.Join("../workflows/testdata", *saveHistories+"-"+name+".json"), text, 0o644))
		}
	}
}
