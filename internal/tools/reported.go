package tools

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file has the two ends of a call that a client makes by itself, within its turn. The first
// passes it through its guards, and journals its effect before the function runs.

// maxReported is how many calls a client's turn can have.
const maxReported = 500

// Admission tells a client what to do about a call.
type Admission struct {
	// Action is "run"; "wait", for a person, and ask again; "held", for a call that is made later; or "refused".
	Action string `json:"action"`
	// Result stands for that of a held call, and Reason says why one is refused.
	Result json.RawMessage `json:"result,omitempty"`
	Reason string          `json:"reason,omitempty"`
	// Key is the effect's id, for a service's idempotency key.
	Key string `json:"key,omitempty"`
}

// CallReport is how a client's own call has ended.
type CallReport struct {
	journal.Returned
	// NotRun says that the function was not called, as when its before has failed.
	NotRun bool `json:"not_run,omitempty"`
	// Before and After are what the tool's before gave on each side of the call.
	Before json.RawMessage `json:"before,omitempty" outside:"yes"`
	After  json.RawMessage `json:"after,omitempty" outside:"yes"`
}

// findReported returns the index of a run's call with a client's id, or else how many calls it has.
func findReported(tx *journal.Snapshot, run int64, callID string) (index int, found bool) {
	for ; ; index++ {
		e, ok := tx.Find(tx.P.CallID(run, index))
		if !ok || journal.Data[record.ToolCall](tx, e).CallID == callID {
			return index, ok
		}
	}
}

// Admit journals a call of a client's open turn, and says whether it may run. It can be asked again.
func (env *Env) Admit(tx *journal.Tx, run int64, asked record.ToolCall) (Admission, error) {
	if err := process.Renew(tx, run); err != nil {
		return Admission{}, err
	}
	index, known := findReported(tx.Snapshot, run, asked.CallID)
	if index == maxReported {
		return Admission{}, fault.New(fault.TooLarge, "a turn can have %d calls", maxReported)
	}
	if !known {
		if err := process.AskForTools(tx, []record.ToolCall{asked}); err != nil {
			return Admission{}, err
		}
	}
	d, err := tx.Deployment(tx.P.Open.Deployment)
	if err != nil {
		return Admission{}, err
	}
	c, err := Load(env, tx.Snapshot, d, index)
	if err != nil {
		return Admission{}, err
	}
	if e, _ := c.find(tx, 0); e == nil && c.Result(tx.Snapshot) == nil {
		if waits, err := c.admit(tx); waits || err != nil {
			return Admission{Action: "wait"}, err
		}
	}
	switch result := c.Result(tx.Snapshot); {
	case result == nil:
		return Admission{Action: "run", Key: c.effectID(0).String()}, nil
	case result.IsError:
		return Admission{Action: "refused", Reason: result.Content()}, nil
	default:
		return Admission{Action: "held", Result: result.Result}, nil
	}
}

func (c *Call) admit(tx *journal.Tx) (waits bool, err error) {
	d := decision{refused: c.check()}
	if d.refused == nil {
		d, err = c.decide(tx)
	}
	switch {
	case err != nil || d.waits:
		return d.waits, err
	case d.refused != nil:
	case c.binding.Rules.Hold > 0:
		return false, c.holdIn(tx)
	case !c.binding.ReadOnly():
		out := outgoing{request: functionRequest(c.asked.Tool, c.args)}
		d.refused = c.add(tx, 0, out.exchange())
	}
	if d.refused == nil {
		return false, nil
	}
	c.settleClaim(tx, false)
	return false, process.EndCall(tx, c.index, c.failure(d.refused).result)
}

// Finish journals how a call ended. One that ends after its turn still settles its effect.
func (env *Env) Finish(tx *journal.Tx, run int64, callID string, report CallReport) error {
	index, known := findReported(tx.Snapshot, run, callID)
	if !known {
		return fault.New(fault.NotFound, "turn %d has no call %.80q", run, callID)
	}
	entry, _ := tx.Find(tx.P.CallID(run, index))
	c := &Call{owner: tx.P, index: index, asked: journal.Data[record.ToolCall](tx.Snapshot, entry)}
	c.use = use{env: env, name: tx.P.Name, id: tx.P.CallID(run, index), run: run, args: c.asked.Args, facts: reverse.Facts(tx.Snapshot, run)}
	a := judgeFunction(report.Returned)
	if report.NotRun {
		a = answer{verdict: notSent, why: cmp.Or(report.Error, "it was not run")}
	}
	if e, x := c.find(tx, 0); e != nil && e.Delay == nil && x.Unknown() {
		if err := c.settleReported(tx, e, a, report); err != nil {
			return err
		}
	}
	if c.fence(tx) != nil {
		return nil
	}
	result := record.ToolResult{Tool: c.asked.Tool, Result: record.Quote(a.why), Text: true, IsError: true}
	if a.verdict == accepted {
		result = record.ToolResult{Tool: c.asked.Tool, Result: a.response.Body}
	}
	return errors.Join(process.Renew(tx, run), process.EndCall(tx, index, result))
}

func (c *Call) settleReported(tx *journal.Tx, e *record.Effect, a answer, report CallReport) (err error) {
	if c.deployment, err = tx.Deployment(e.Deployment); err != nil {
		return err
	}
	c.binding, _ = c.deployment.Find(e.Tool)
	c.before = report.Before
	e.Before = report.Before
	if report.After != nil {
		e.After = &record.Reading{Result: report.After, Missing: string(report.After) == "null"}
	}
	a.applyTo(&e.Exchange)
	if e.Exchange.Outcome == record.Refused {
		tx.Unclaim(c.id)
	}
	c.save(tx, e, &e.Exchange, e.Exchange.Outcome)
	return nil
}
