package process_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// scene is a process within a transaction, and the steps that a table can name.
type scene struct {
	testjournal.Process
	tx *journal.Tx
}

var hold = record.Hold{ID: wire.OperationID(uuid.Nil, wire.Rewind, "a"), Ticket: "a"}

func (s scene) take(step string) error {
	tx := s.tx
	switch step {
	case "event":
		_, err := process.Accept(tx, testjournal.Said("hello"))
		return err
	case "open":
		return process.OpenRun(tx, record.Start{})
	case "reply":
		return process.CompleteRun(tx, record.Reply{})
	case "fail":
		return process.FailRun(tx, record.Failure{ErrorType: record.FailureModel})
	case "too-long":
		return process.FailRun(tx, record.Failure{ErrorType: record.FailureModel, Refused: record.RefusedLength})
	case "outage":
		return process.WaitForProvider(tx, record.Outage{})
	case "ask":
		_, err := process.AwaitApproval(tx, uuid.Nil, record.ToolCall{}, time.Hour, "", 0)
		return err
	case "expire":
		tx.P.Open.Approval.Deadline = time.Now()
	case "approve":
		return process.Decide(tx, uuid.Nil.String(), record.Approved, "ops", "")
	case "suspend", "interrupt":
		return process.Suspend(tx, step, step == "interrupt")
	case "resume":
		return process.Resume(tx, step)
	case "stop":
		process.Stop(tx, step, false)
	case "start":
		process.Start(tx, step)
	case "hold":
		process.TakeHold(tx, hold, false)
	case "other-hold":
		process.TakeHold(tx, record.Hold{ID: "other"}, true)
	case "release":
		process.ReleaseHold(tx, hold.ID, hold.Ticket)
	case "commit":
		return process.Commit(tx, hold.ID, rewind.Forget(tx.Snapshot, "ops"), process.StagedFiles{}, tree.Site{})
	case "adopt":
		process.Adopt(tx, "another")
	case "tomorrow":
		tx.ForgetDays("", record.Day(time.Now())+1)
	default:
		s.T.Fatalf("no step %q", step)
	}
	return nil
}

// describe gives the state, and how the newest run stands.
func (s scene) describe() string {
	run, ok := s.tx.Run(s.tx.P.Runs)
	if !ok {
		return s.tx.P.State
	}
	described := s.tx.Describe(run)
	return s.tx.P.State + " " + cmp.Or(described.ErrorType, described.Status)
}

func TestTransitions(t *testing.T) {
	const failure = "event open fail "
	for steps, want := range map[string]string{
		"event open reply":         "running completed",
		"open":                     "INVALID_STATE",
		"reply":                    "INVALID_STATE",
		"event event open open":    "INVALID_STATE",
		"event open adopt reply":   "running completed",
		"suspend event open":       "INVALID_STATE",
		"event open suspend":       "suspended running",
		"event open suspend reply": "suspended completed",
		"event open interrupt":     "suspended interrupted",
		"suspend resume":           "running",

		"event open stop":        "stopping running",
		"event open stop reply":  "stopped completed",
		"event open ask stop":    "stopped interrupted",
		"event open stop ask":    "stopped interrupted",
		"event open outage stop": "stopped interrupted",
		"event open stop outage": "stopped interrupted",
		"stop event":             "PROCESS_STOPPED",
		"stop suspend":           "INVALID_STATE",
		"stop resume":            "INVALID_STATE",
		"suspend start":          "suspended",
		"suspend stop start":     "running",

		"event open ask approve":         "running running",
		"event open ask approve approve": "NOT_FOUND",
		"event open ask expire approve":  "INVALID_STATE",

		"hold":                       "suspended",
		"hold event open":            "INVALID_STATE",
		"event open hold":            "running running",
		"event open hold commit":     "INVALID_STATE",
		"event open hold other-hold": "running running",
		"event open hold reply":      "suspended completed",
		"commit":                     "INVALID_STATE",
		"hold commit release":        "running",
		"hold resume":                "suspended",
		"hold suspend release":       "suspended",
		"hold stop":                  "suspended",
		"hold stop release":          "stopped",
		"other-hold release":         "suspended",

		failure + failure:                                                         "suspended model_error",
		failure + "event open reply " + failure:                                   "running model_error",
		failure + failure + "resume " + failure:                                   "running model_error",
		"event open too-long event open too-long":                                 "running model_error",
		strings.Repeat("event open reply ", 3) + strings.Repeat("event open ", 5): "running budget_exceeded",
		strings.Repeat("event open reply ", 3) + strings.Repeat("event open ", 5) + "tomorrow event open": "running running",
	} {
		t.Run(steps, func(t *testing.T) {
			p := testjournal.Deploy(t, testjournal.Memory(t), "{name: p, max_consecutive_failures: 2, budget: {max_runs_per_day: 3}}")
			p.Write(func(tx *journal.Tx) {
				s := scene{p, tx}
				var err error
				for _, step := range strings.Fields(steps) {
					p.Must(err)
					err = s.take(step)
				}
				got := s.describe()
				if err != nil {
					got = string(fault.As(err).Code)
				}
				if got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			})
		})
	}
}

func TestASuspensionDuringAHoldIsJournaled(t *testing.T) {
	p := testjournal.Deploy(t, testjournal.Memory(t), "name: p")
	p.Write(func(tx *journal.Tx) {
		process.TakeHold(tx, hold, false)
		p.Must(process.Suspend(tx, "suspend by ops: audit", false))
		process.ReleaseHold(tx, hold.ID, hold.Ticket)
		e, _ := tx.Entry(tx.P.Head)
		if journaled := journal.Data[record.Transition](tx, e).Reason; journaled != "suspend by ops: audit" || tx.P.Reason != journaled {
			t.Errorf("the entry says %q, and the process %q", journaled, tx.P.Reason)
		}
	})
}
