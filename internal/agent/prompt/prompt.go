// Package prompt owns what the model is shown: it turns the view and the run in
// flight into a request. It reads the journal, and changes nothing.
package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on what a prompt shows of the state.
const (
	maxKeys  = 100
	maxValue = 4 << 10
	maxState = 32 << 10
)

// Prompt is the next request of a run, and how it was cut to fit.
type Prompt struct {
	model.Request
	// Size is the request's in bytes. Smallest says that nothing more can give way.
	Size     int
	Smallest bool
	// Fit and Window are to be kept if the provider takes the request.
	Fit    record.Fit
	Window record.Window
	// Summary is set when the request asks for a summary of old turns, and not for the
	// run's next turn.
	Summary *Summary
}

// Build returns the next request of the open run. All but its turns stay the same throughout
// the run for as long as they fit, since providers bind a model's thinking to what preceded it.
func Build(tx *journal.Snapshot, d *manifest.Deployment) (Prompt, error) {
	open, m := tx.P.Open, &d.Manifest
	window := windowOf(tx.P, m)
	room := roomFor(m.ModelOptions, window)
	req, err := fixedPart(tx, d, room)
	if err != nil {
		return Prompt{}, err
	}
	c := cut{room: room, maxMessages: m.Context.ConversationMaxMessages, fixed: sizeOf(req), turns: turnsOf(openCalls(tx), maxResult), fit: open.Fit}
	if open.Turns == 0 {
		c.fit.From = window.From
	}
	var summary record.Summary
	compacts := m.Context.Compaction && m.Context.ConversationHistory
	if compacts {
		summary, _ = tx.Summary()
		c.fit.From = max(open.Fit.From, summary.Through+1)
		c.summary = summaryMessage(summary, room)
	}
	c.history = readHistory(tx, m.Context, c.fit.From, room)
	if compacts && open.Turns == 0 && !open.Fit.NoSummary {
		if old := c.toSummarise(); len(old) > 0 {
			return askForSummary(tx, summary, old, room, window, m.ModelOptions), nil
		}
	}
	c.cutToFit(cutsInSteps(m.Context))
	if open.Turns == 0 && !compacts {
		window.From = c.fit.From
	}
	req.Messages, req.Turns = slices.Concat(c.messages(), req.Messages), c.markedTurns()
	p := Prompt{Request: req, Size: c.size(), Smallest: c.smallest(), Fit: c.fit, Window: window}
	distinguishCalls(&p.Request)
	err = loadImages(tx, &p.Request)
	return p, err
}

// fixedPart returns a request with all that cannot give way: no history, and no turns.
func fixedPart(tx *journal.Snapshot, d *manifest.Deployment, room int) (model.Request, error) {
	open := tx.P.Open
	req := model.Request{Run: open.Number, Instructions: d.Manifest.Instructions, Situation: situation(tx, min(maxState, room/4))}
	for _, tool := range d.Offered() {
		req.Tools = append(req.Tools, model.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
	}
	event, _ := tx.Event(record.Run{FirstSeq: open.FirstSeq})
	req.Messages = []model.Message{eventMessage(event)}
	if len(d.Manifest.Context.InstructionFiles) > 0 {
		start, _ := tx.Entry(open.FirstSeq + 1)
		if hash := journal.Data[record.Start](tx, start).Instructions; hash != "" {
			text, err := tx.Blob(hash)
			if err != nil {
				return req, err
			}
			req.Instructions = strings.TrimSpace(req.Instructions) + "\n\n" + string(text)
		}
	}
	req.Instructions = strings.TrimSpace(strings.TrimSpace(req.Instructions) + serverInstructions(d))
	return req, nil
}

// serverInstructions returns what the servers with a tool on offer said when they were pinned.
func serverInstructions(d *manifest.Deployment) string {
	var text strings.Builder
	for i, server := range d.Servers {
		offers := slices.ContainsFunc(server.Tools, func(tool record.Tool) bool { return !tool.Hidden })
		if !offers || server.Instructions == "" {
			continue
		}
		spec := d.Manifest.Servers[i]
		fmt.Fprintf(&text, "\n\nWhat the server %s says of how to use its tools", spec.Name)
		if spec.Prefix != "" {
			fmt.Fprintf(&text, ", whose names start with %s here", spec.Prefix)
		}
		text.WriteString(":\n" + server.Instructions)
	}
	return text.String()
}

func situation(tx *journal.Snapshot, room int) string {
	parts := []string{state(tx, room), tx.P.Digest.Notice}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func state(tx *journal.Snapshot, room int) string {
	pointers, more := tx.Recent(tx.P.Open.FirstSeq, maxKeys)
	var lines []string
	size := 0
	for _, p := range pointers {
		line := fmt.Sprintf("%s: %s", record.Quote(p.Key.Name), printable.Clip(string(tx.Value(p)), min(maxValue, room/2)))
		size += len(line)
		if size > room {
			more = true
			break
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines)
	if more {
		lines = append(lines, "(Keys that were written longer ago are not shown.)")
	}
	return "Your state when this run began, as JSON values:\n" + strings.Join(lines, "\n")
}
