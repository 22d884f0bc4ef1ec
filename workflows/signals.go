package workflows

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

const (
	// maxBatch is how many messages one activity takes. With one each, a burst would
	// fill the history before the workflow could continue as new.
	maxBatch = 200
)

// declareSignals puts the signals in the list that the web UI's signal form offers.
func declareSignals(ctx workflow.Context) {
	for _, signal := range [][2]string{
		{wire.Rewind, `Go back to just before a target: {"target_entry_id":"run:2","mode":"both","actor":"me"}`},
		{wire.Revert, `Take out a run or a rewind, and keep what came after: {"target_entry_id":"run:2"}`},
		{wire.Undo, `Take out the last turns: {"count":1}`},
		{wire.Redo, `Take back the latest operation: {}`},
		{wire.Compensate, `Reverse the effects that are marked: {}`},
		{wire.Message, `Send a message: {"text":"Hello"}. Any signal goes to a thread with "thread":"KEY", or with its "thread_id".`},
		{wire.Suspend, `Keep runs from starting: {"interrupt":false}`},
		{wire.Resume, `Lift a suspension: {}`},
		{wire.Stop, `Stop the process: {}`},
		{wire.Approve, `Let the call that waits go ahead: {"id":"…"}`},
		{wire.Deny, `Refuse the call that waits: {"id":"…","note":"…"}`},
		{wire.Release, `Make a held call now: {"id":"…"}`},
		{wire.Cancel, `Drop a held call: {"id":"…","note":"…"}`},
		{wire.Wake, "The host's own: an event waits."},
		{wire.Refresh, "The host's own: the journal has changed."},
	} {
		workflow.GetSignalChannelWithOptions(ctx, signal[0], workflow.SignalChannelOptions{Description: signal[1]})
	}
}

// takeSignals handles the oldest signal, or a row of messages.
func (p *process) takeSignals(ctx workflow.Context) error {
	name, body := p.mailbox.next(ctx)
	if p.takeOwn(name, body) {
		return nil
	}
	batch := []wire.Signal{p.number(ctx, name, body)}
	forThread := p.status.Format >= 2 && wire.NamesThread(body)
	if !forThread && (wire.IsOperation(name) || name == wire.Stop && len(p.jobs) > 0) {
		return p.queue(ctx, batch[0])
	}
	const small = 32 << 10
	for size := len(body); name == wire.Message && p.mailbox.nextIs(name) && len(batch) < maxBatch && size < small; size += len(body) {
		_, body = p.mailbox.next(ctx)
		batch = append(batch, p.number(ctx, name, body))
	}
	return p.act(ctx, batch)
}

// takeOwn handles a signal from a host or a rewind, and reports whether it was one.
func (p *process) takeOwn(name, body string) bool {
	var holder wire.Holder
	byRewind := json.Unmarshal([]byte(body), &holder) == nil && holder.Rewind != ""
	switch {
	case name == wire.Wake:
		p.more = true
		// The host thinks that no run is open, so one that waits was interrupted.
		p.dirty = p.dirty || p.status.Approval != "" || p.waiting
	case name == wire.Refresh:
		p.dirty = true
	case name == wire.Suspend && holder.Held:
		// The journal is read anyway when a child ends.
		p.dirty = p.dirty || !p.isChild(holder.Rewind)
	case name == wire.Suspend && byRewind:
		p.holders = append(p.holders, holder)
	case name == wire.Resume && byRewind:
		p.holders = slices.DeleteFunc(p.holders, func(h wire.Holder) bool { return h.Ticket == holder.Ticket })
		p.dirty = p.dirty || !p.isChild(holder.Rewind)
	default:
		return false
	}
	return true
}

func (p *process) number(ctx workflow.Context, name, body string) wire.Signal {
	p.Signals++
	signal := wire.Signal{Name: name, Body: body[:min(len(body), wire.MaxSignal+1)], ID: wire.SignalID(p.Lineage, p.Signals, name, body)}
	if wasReset(ctx) {
		signal.Ordinal = p.mailbox.read
	}
	return signal
}

func (p *process) act(ctx workflow.Context, signals []wire.Signal) error {
	summary := "signal " + printable.Code(signals[0].Name, wordLength)
	if len(signals) > 1 {
		summary += fmt.Sprintf(" × %d", len(signals))
	}
	since := p.updates
	status, err := call[wire.Status](ctx, wire.SignalActivity, summary, wire.SignalInput{Name: p.Name, Signals: signals, Since: p.page.Head})
	if err == nil {
		p.learn(ctx, since, status)
	} else if p.status.Format >= 2 && ctx.Err() == nil {
		// Ending the workflow would lose the signals behind this one too.
		p.refused(ctx, "the "+summary, err)
		return nil
	}
	return err
}
