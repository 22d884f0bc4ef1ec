package prompt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxBacklog bounds the messages that are read to be summarised. Older ones that no summary
// covers are left out, as they would be without compaction.
const maxBacklog = 1000

// exchange is an earlier run's event and its answer, or a message on its own. It is shown
// whole or not at all.
type exchange struct {
	// first and last are the entries of its messages.
	first, last int64
	messages    []model.Message
	size        int
}

// historyReader turns the conversation before the open run into exchanges.
type historyReader struct {
	tx   *journal.Snapshot
	room int
	// live holds the entries that the conversation has, and calls their calls by run.
	live        span.Set
	toolHistory bool
	calls       map[int64][]call
}

func readHistory(tx *journal.Snapshot, context manifest.Context, from int64, room int) []exchange {
	// The run's own event is one of the manifest's messages.
	limit := max(context.ConversationMaxMessages-1, 0)
	switch {
	case !context.ConversationHistory || context.ConversationMaxMessages == 1 && !context.Compaction:
		return nil
	case context.Compaction:
		limit = maxBacklog
	case cutsInSteps(context):
		// One more shows that the window is full.
		limit++
	}
	open := tx.P.Open.FirstSeq
	entries := tx.MessagesBetween(from, open, limit)
	if len(entries) == 0 {
		return nil
	}
	r := historyReader{tx: tx, room: room, toolHistory: context.ToolHistory, live: tx.LiveThrough(open - 1)}
	if r.toolHistory {
		r.calls = callsIn(tx, r.live.Intersect(span.Of(entries[0].Seq, open)))
	}
	var history []exchange
	for len(entries) > 0 {
		x, used := r.next(entries)
		entries = entries[used:]
		if len(x.messages) > 0 {
			x.size = sizeOfMessages(x.messages)
			history = append(history, x)
		}
	}
	return history
}

// next returns the exchange that some entries start with, and how many of them it took.
func (r historyReader) next(entries []journal.Entry) (x exchange, used int) {
	e := entries[0]
	x.first, x.last = e.Seq, e.Seq
	message, event := r.tx.Message(e)
	if event == nil {
		x.messages = []model.Message{{Role: message.Role, Content: message.Content}}
		return x, 1
	}
	if len(entries) > 1 && entries[1].Run == e.Run {
		if reply, _ := r.tx.Message(entries[1]); reply.Role == "assistant" {
			x.last, x.messages = entries[1].Seq, []model.Message{eventMessage(*event), r.answer(entries[1], reply.Content)}
			return x, 2
		}
	}
	if closing, shown := r.closing(e.Run); shown {
		x.messages = []model.Message{eventMessage(*event), closing}
	}
	return x, 1
}

func (r historyReader) answer(e journal.Entry, text string) model.Message {
	message := model.Message{Role: "assistant", Content: text, Turns: r.turns(r.calls[e.Run])}
	if e.Type == record.TypeReply.String() {
		message.Opaque = journal.Data[record.Reply](r.tx, e).Opaque
	}
	return message
}

// turns returns an earlier run's calls, cut so that they cannot push its messages out.
func (r historyReader) turns(calls []call) []model.Turn {
	if !r.toolHistory {
		return nil
	}
	turns := turnsOf(calls, min(maxResult, r.room/8))
	for i := range turns {
		turns[i].Rewritten = true
		if sizeOfTurns(turns) > r.room/3 {
			turns[i] = cleared(turns[i])
		}
	}
	if sizeOfTurns(turns) > r.room/3 {
		return nil
	}
	return turns
}

// closing returns the message that closes a run which has no reply, so that its event is
// not read as an open request. A run that failed before it did anything is not shown.
func (r historyReader) closing(number int64) (message model.Message, shown bool) {
	run, ok := r.tx.Run(number)
	if !ok {
		// A fork inherits messages, and nothing of what their runs did.
		return message, false
	}
	extent := span.Of(run.FirstSeq, run.LastSeq)
	calls := callsIn(r.tx, extent.Intersect(r.live))[number]
	var failure record.Failure
	for _, e := range r.tx.Within(extent, record.TypeFailure) {
		failure = journal.Data[record.Failure](r.tx, e)
	}
	pruned := run.FirstSeq < r.tx.P.Horizon
	if pruned && len(calls) == 0 {
		// The ledger outlasts the calls' entries.
		for _, e := range slices.Backward(r.tx.EffectsIn(extent, maxNamedCalls, (*record.Effect).Stands)) {
			calls = append(calls, call{ToolCall: record.ToolCall{Tool: e.Tool, Args: e.Args}})
		}
	}
	if len(calls) == 0 && (failure.ErrorType != "" || pruned) {
		return message, false
	}
	if failure.Refused != "" {
		calls = withoutLastResults(calls)
	}
	return model.Message{Role: "assistant", Content: closingText(failure, calls), Turns: r.turns(calls)}, true
}

// withoutLastResults leaves out what was new in the prompt that a provider refused.
func withoutLastResults(calls []call) []call {
	for i, c := range calls {
		if c.result != nil && c.Turn == calls[len(calls)-1].Turn {
			calls[i].result = &record.ToolResult{Result: record.Quote("[not shown]"), Text: true, IsError: c.result.IsError}
		}
	}
	return calls
}

// maxNamedCalls bounds the calls that a closing message names.
const maxNamedCalls = 30

var endings = map[string]string{
	"":                        "was cut short by an operator",
	record.FailureInterrupted: "was interrupted",
	record.FailureBudget:      "reached its budget",
}

func closingText(failure record.Failure, calls []call) string {
	const valueLength, lineLength = 100, 400
	text := fmt.Sprintf("[This turn %s before its reply. It is closed, and is not to be taken up again unless that is asked for.",
		cmp.Or(endings[failure.ErrorType], "failed"))
	if len(calls) > 0 {
		text += " What it had done stands, and must not be repeated:"
	}
	if earlier := len(calls) - maxNamedCalls; earlier > 0 {
		counts := map[string]int{}
		for _, c := range calls[:earlier] {
			counts[c.Tool]++
		}
		for _, tool := range slices.Sorted(maps.Keys(counts)) {
			text += fmt.Sprintf("\n- %.80s, %d times", tool, counts[tool])
		}
		calls = calls[earlier:]
	}
	for _, c := range calls {
		// Results are a tool's words, and do not belong in the assistant's message.
		outcome := "no result is known, so it may or may not have taken effect"
		if c.result != nil && c.result.IsError {
			outcome = "it returned an error"
		} else if c.result != nil {
			outcome = "it succeeded"
		}
		text += fmt.Sprintf("\n- %s: %s", printable.Short(c.Tool+" "+record.Shorten(c.Args, valueLength), lineLength), outcome)
	}
	return text + "]"
}
