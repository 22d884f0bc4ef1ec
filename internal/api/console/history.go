package console

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxSteps is how many of a run's entries one page shows.
const maxSteps = 200

// step is an entry with its payload decoded.
type step struct {
	service.Step
	// Payload is nil for a type that the templates show as JSON.
	Payload any
}

func decode[T any](data json.RawMessage) any {
	var payload T
	if json.Unmarshal(data, &payload) != nil {
		return nil
	}
	return payload
}

var decoders = map[record.Type]func(json.RawMessage) any{
	record.TypeTrigger:        decode[record.Trigger],
	record.TypeToolCall:       decode[record.ToolCall],
	record.TypeToolResult:     decode[record.ToolResult],
	record.TypeWrite:          decode[record.Write],
	record.TypeFileChange:     decode[record.FileChange],
	record.TypeEffectUpdate:   decode[record.EffectUpdate],
	record.TypeApproval:       decode[record.Approval],
	record.TypeSent:           decode[record.Sent],
	record.TypeReply:          decode[record.Reply],
	record.TypeFailure:        decode[record.Failure],
	record.TypeSummary:        decode[record.Summary],
	record.TypeRewind:         decode[record.Rewind],
	record.TypeRewindRejected: decode[record.RewindRejected],
	record.TypeSignalRejected: decode[record.SignalRejected],
	record.TypeDeployed:       decode[record.Deployed],
	record.TypeQueueChange:    decode[record.QueueChange],
	record.TypeScan:           decode[record.Scan],
	record.TypePruned:         decode[record.Pruned],
}

func decodeSteps(from []service.Step) []step {
	steps := make([]step, len(from))
	for i, s := range from {
		steps[i].Step = s
		kind, _ := record.ParseType(s.Type)
		if decoder := decoders[kind]; decoder != nil {
			steps[i].Payload = decoder(s.Data)
		}
	}
	return steps
}

func seqOf(s step) any { return cmp.Or(s.Cursor, s.Seq) }

func (v *visit) timeline() error {
	before, err := v.number("before")
	if err != nil {
		return err
	}
	steps, err := v.host.Timeline(v.ctx, v.name, before, pageSize+1)
	if err != nil {
		return err
	}
	return v.showProcess(page{Template: "timeline", Title: "Timeline", Body: pageOf(decodeSteps(steps), pageSize, seqOf)})
}

type runPage struct {
	paged[step]
	Run journal.Run
}

func (v *visit) run() error {
	number, err := v.number("run")
	if err != nil {
		return err
	}
	after, err := v.number("after")
	if err != nil {
		return err
	}
	run, steps, err := v.host.Steps(v.ctx, v.name, number, after, maxSteps+1)
	if err != nil {
		return err
	}
	body := runPage{paged: pageOf(decodeSteps(steps), maxSteps, seqOf), Run: run}
	if after == 0 {
		body.Items = besideResults(body.Items)
	}
	return v.showProcess(page{Template: "run", Title: fmt.Sprintf("Run %d", number), Body: body})
}

// besideResults moves each tool call to just before what it did. The journal has all the calls
// of a turn first, and they are then made in order, each ending with its result.
func besideResults(steps []step) []step {
	var ordered, waiting []step
	inCall := false
	for _, s := range steps {
		kind, _ := record.ParseType(s.Type)
		switch {
		case kind == record.TypeToolCall:
			waiting = append(waiting, s)
			continue
		case kind == record.TypeReply || kind == record.TypeFailure:
			ordered, waiting = append(ordered, waiting...), nil
		case !inCall && len(waiting) > 0:
			ordered, waiting = append(ordered, waiting[0]), waiting[1:]
			inCall = true
		}
		ordered = append(ordered, s)
		if kind == record.TypeToolResult {
			inCall = false
		}
	}
	return append(ordered, waiting...)
}
