package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The lengths at which a prompt and a value are cut.
const (
	promptLength = 72
	valueLength  = 160
)

// title names an operation by what it does to which turn.
func title(name string, plan journal.Plan, now time.Time) string {
	verb := capital(plan.Operation)
	takesBack := plan.TargetEntryType == record.TypeRewind.String()
	runs := plan.Undone
	switch {
	case plan.Totals.Threads > 0 || plan.TargetEntryID == "":
		return fmt.Sprintf("%s in %s of %s%s", verb, printable.Count(plan.Totals.Threads, "thread"), name, onlyIn(plan))
	case takesBack && len(plan.Restored) > 0:
		runs = plan.Restored
		verb = "Take back an operation, and bring back"
		if plan.Operation == wire.Redo {
			verb = "Redo"
		}
	case takesBack && len(runs) > 0:
		verb = "Take back an operation, and undo"
	case takesBack:
		return "Take back the operation of " + ago(plan.TargetTimestamp, now)
	case len(runs) == 0:
		return fmt.Sprintf("%s the %s of %s%s", aimed(verb), strings.ReplaceAll(plan.TargetEntryType, "_", " "), ago(plan.TargetTimestamp, now), onlyIn(plan))
	case plan.Operation == wire.Rewind && plan.TargetEntryType == record.TypeToolCall.String():
		verb = "Rewind to before a call of"
		runs = runs[:1]
	case plan.Operation == wire.Rewind:
		verb = aimed(verb)
		runs = runs[:1]
	}
	if len(runs) > 1 {
		return fmt.Sprintf("%s %s%s", verb, countRuns(runs), onlyIn(plan))
	}
	run := runs[0]
	if run.Session == "" {
		run.Session = name
	}
	return fmt.Sprintf("%s %s, %s%s", verb, runName(run), prompted(run, now), onlyIn(plan))
}

func aimed(verb string) string {
	if verb == capital(wire.Rewind) {
		return verb + " to before"
	}
	return verb
}

func countRuns(runs []journal.Run) string {
	noun := "runs"
	if runs[0].Turn != 0 {
		noun = "turns"
	}
	if len(runs) >= journal.ReviewedRuns {
		return fmt.Sprintf("%d or more %s", journal.ReviewedRuns, noun)
	}
	return fmt.Sprint(len(runs), " ", noun)
}

// onlyIn names a mode that leaves something out.
func onlyIn(plan journal.Plan) string {
	return map[string]string{
		"conversation_only": ", only in the conversation",
		"code_only":         ", but not in the conversation",
		"files_only":        ", only in the files",
	}[plan.Mode]
}

func number(run journal.Run) int64 { return cmp.Or(run.Turn, run.Number) }

func runName(run journal.Run) string {
	if run.Turn != 0 {
		return fmt.Sprint("turn ", run.Turn)
	}
	return fmt.Sprint("run ", run.Number)
}

// prompted says what a run was asked, by way of whom, and when.
func prompted(run journal.Run, now time.Time) string {
	who := run.Session
	if run.Turn != 0 {
		who = record.ProgramTitle(record.AgentOf(run.Session))
	}
	about := strings.TrimPrefix(who+", "+ago(run.Timestamp, now), ", ")
	return fmt.Sprintf(`"%s" (%s)`, printable.Line(run.Input, promptLength), about)
}

// ago says how long ago a time was. With no now, as for a page that is stored, it gives the time itself.
func ago(at, now time.Time) string {
	if now.IsZero() {
		return at.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	if now.Sub(at) < time.Second {
		return "just now"
	}
	return humanize.RelTime(at, now, "ago", "from now")
}

func capital(word string) string {
	return strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):]
}

// value returns JSON on one line, with its numbers as they were written.
func value(raw json.RawMessage) string {
	var compact bytes.Buffer
	switch {
	case raw == nil:
		return "(absent)"
	case json.Compact(&compact, raw) != nil:
		return printable.Line(string(raw), valueLength)
	}
	return printable.Line(compact.String(), valueLength)
}

// ranges writes runs as targets, with neighbours joined.
func ranges(runs []int64, total int) string {
	var parts []string
	for i := 0; i < len(runs); i++ {
		first := i
		for i+1 < len(runs) && runs[i+1] == runs[i]+1 {
			i++
		}
		part := fmt.Sprint("run:", runs[first])
		if i > first {
			part += fmt.Sprintf("..%d", runs[i])
		}
		parts = append(parts, part)
	}
	if total > len(runs) {
		parts = append(parts, fmt.Sprintf("and %d more", total-len(runs)))
	}
	return strings.Join(parts, ", ")
}
