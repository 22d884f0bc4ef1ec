package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

func TestTheHooksHearOfARewind(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "memory", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "postgres" {
				kind = testjournal.Postgres(t)
			}
			told := make(chan host.Rewound, 9)
			w := newWorld(t, func(o *host.Options) {
				o.Journal = kind
				o.OnRewind = func(_ context.Context, change host.Rewound) error {
					told <- change
					return nil
				}
			})
			a := w.pricing("p")
			result := a.apply(host.Rewind("run:2"))
			check.Equal(t, a.state(), `{"discount_pct":10}`)
			check.Equal(t, <-told, host.Rewound{Process: "p", RewindEntryID: result.RewindEntryID, Mode: host.Both, Undone: []int64{2}})
			check.Equal(t, w.heard("process.rewound").EntriesAffected, 7)
		})
	}
}

func TestStopStartAndFresh(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.pricing("p")
	stop := func() {
		check.Equal(t, check.Must(w.Stop(w.ctx, "p", host.ControlOptions{}))(t).State, "stopped")
	}
	stop()
	check.Fails(t, fault.ProcessStopped)(w.Send(w.ctx, "p", "hello", ""))
	check.Must(w.Start(w.ctx, "p", host.StartOptions{}))(t)
	plan := a.plan(host.Rewind("run:2"))
	check.Equal(t, plan.Summary, "rewind (both): 13 entries affected (2 conversation, 7 code/state).")
	check.Equal(t, plan.EntriesTotal, 22)

	stop()
	check.Equal(t, a.apply(host.Rewind("run:2")).State, "stopped")
	check.Must(w.Start(w.ctx, "p", host.StartOptions{Fresh: true}))(t)
	check.Equal(t, a.state(), "{}")
	check.Equal(t, a.status().Messages, 0)
	a.apply(host.Redo())
	check.Equal(t, a.state(), `{"discount_pct":10}`)

	w.deploy("p", "journal: {recover_on_start: false}")
	check.Equal(t, a.state(), `{"discount_pct":10}`)
	stop()
	check.Must(w.Start(w.ctx, "p", host.StartOptions{}))(t)
	check.Equal(t, a.state(), "{}")
}

func TestACallAndAttachmentsReachTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	check.Equal(t, check.Must(w.Call(w.ctx, "p", "update_state", []byte(`{"key":"k","value":1}`)))(t).Status, "completed")
	check.Equal(t, a.state(), `{"k":1}`)

	picture := []byte("GIF89a")
	with := host.Attachment{Images: [][]byte{picture}, Metadata: json.RawMessage(`{"customer":"c_77"}`)}
	a.wait(check.Must(w.Send(w.ctx, "p", "what is this?", "", with))(t))
	messages := w.prompt().Messages
	check.Equal(t, messages[len(messages)-1].Images, []model.Image{{MediaType: "image/gif", Data: picture}})
	check.Contains(t, string(a.entries("trigger_event")[1].Data), "c_77")
}

func TestAHostWithNoClientPlansAndAppliesNothing(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.pricing("p")
	online := a.plan(host.Rewind("run:2"))
	w.options.Client = nil
	w.restart()
	check.Equal(t, a.plan(host.Rewind("run:2")).PlanID, online.PlanID)
	check.Fails(t, fault.Unavailable)(a.try(host.Rewind("run:2")))
}

func TestHostsShareAJournalOrAreRefused(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.deploy("p", "").say("hello")
	check.Fails(t, fault.InvalidState)(host.Open(w.ctx, w.options))
	separate := w.options
	separate.DataDir = t.TempDir()
	check.Fails(t, fault.InvalidState)(host.Open(w.ctx, separate))

	database := testjournal.Postgres(t)
	first := newWorld(t, func(o *host.Options) { o.Journal = database })
	first.deploy("p", "plugins: [{wasm: $KIT, state: write}]").say("set k to 1")
	second := newWorld(t, func(o *host.Options) {
		o.Journal = database
		o.TaskQueue = first.options.TaskQueue
		o.WorkflowIDPrefix = first.options.WorkflowIDPrefix
	})
	check.OK(t, first.Close())
	check.OK(t, os.RemoveAll(first.dir))
	a := second.process("p")
	a.call("add", `{"key":"k"}`)
	check.Equal(t, a.state(), `{"k":2}`)
	a.apply(host.Undo(1))
	check.Equal(t, a.state(), `{"k":1}`)
}

func TestAHostWhoseDataIsDeletedSaysSo(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.deploy("p", "").say("hello")
	check.OK(t, w.Ready(w.ctx))
	w.damaged = true
	check.OK(t, os.RemoveAll(w.options.DataDir))

	check.Fails(t, fault.Unavailable)(w.Send(w.ctx, "p", "lost", ""))
	check.Contains(t, fmt.Sprint(w.Ready(w.ctx)), "was deleted")
	check.Mentions(t, check.Must(w.Verify(w.ctx, "p"))(t).Problems, "was deleted")
	var rescued strings.Builder
	check.OK(t, w.Export(w.ctx, "p", &rescued))
	check.Contains(t, rescued.String(), "hello")
}

func TestAHostRemovesTheArchiveOfAKilledPrune(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	archives := filepath.Join(dir, "archive")
	check.OK(t, os.MkdirAll(archives, 0o700))
	for _, name := range []string{".partial-123", "p-before-9.jsonl.gz"} {
		check.OK(t, os.WriteFile(filepath.Join(archives, name), nil, 0o600))
	}
	newWorld(t, func(o *host.Options) { o.DataDir = dir })
	check.Equal(t, check.Must(filepath.Glob(filepath.Join(archives, "*")))(t), []string{filepath.Join(archives, "p-before-9.jsonl.gz")})
}

func TestSecretsStayOut(t *testing.T) {
	long(t)
	t.Parallel()
	logs := check.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	t.Cleanup(func() { _ = logs.Close() })
	w := newWorld(t, func(o *host.Options) { o.Logger = hclog.New(&hclog.LoggerOptions{Output: logs, Level: hclog.Trace}) })
	w.outside.On("/charge", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("X-Echo", r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(rw, `{"ok":true,"id":%q}`, r.Header.Get("Authorization"))
	})
	a := w.deploy("shop", rig.Shop{}.Manifest())
	check.Contains(t, a.call("charge", `{"order":"A"}`), "Bearer [REDACTED]")
	a.say("set k to " + rig.PayKey)
	result := a.apply(host.Rewind("run:1"), rig.Compensate, func(op *host.Operation) { op.Actor = rig.PayKey })

	var export strings.Builder
	check.OK(t, w.Export(w.ctx, "shop", &export))
	for _, text := range []string{
		export.String(),
		w.file("data/journal.db"),
		w.file("data/journal.db-wal"),
		string(check.Must(os.ReadFile(logs.Name()))(t)),
		fmt.Sprintf("%s", w.model.Bodies()),
		w.history(a.workflowID()).String(),
		w.history(result.RewindEntryID).String(),
	} {
		check.Lacks(t, text, rig.PayKey)
	}
	check.Contains(t, w.history(a.workflowID()).String(), "[REDACTED]")
}
