package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxResult bounds what a prompt shows of one tool result.
const maxResult = 128 << 10

// call is a tool call, with its result if it has one.
type call struct {
	record.ToolCall
	result *record.ToolResult
}

func openCalls(tx *journal.Snapshot) []call {
	open := tx.P.Open
	if open.Calls == 0 {
		return nil
	}
	return callsIn(tx, span.Of(open.FirstSeq, tx.P.Head))[open.Number]
}

// callsIn returns the calls among some entries, by run. A run's calls end in order, so its
// nth result is that of its nth call.
func callsIn(tx *journal.Snapshot, set span.Set) map[int64][]call {
	calls, ended := map[int64][]call{}, map[int64]int{}
	for _, e := range tx.Within(set, record.TypeToolCall) {
		calls[e.Run] = append(calls[e.Run], call{ToolCall: journal.Data[record.ToolCall](tx, e)})
	}
	for _, e := range tx.Within(set, record.TypeToolResult) {
		if n := ended[e.Run]; n < len(calls[e.Run]) {
			calls[e.Run][n].result = new(journal.Data[record.ToolResult](tx, e))
			ended[e.Run]++
		}
	}
	return calls
}

// turnsOf groups the calls that have ended by the answer of the model that asked for them.
// The journal level checkpoint keeps no bodies, and such calls give no turns.
func turnsOf(calls []call, maxResult int) []model.Turn {
	var turns []model.Turn
	for i, c := range calls {
		if c.result == nil || !c.hasBody() {
			break
		}
		if i == 0 || c.Turn != calls[i-1].Turn {
			turns = append(turns, model.Turn{Reply: model.Reply{Text: c.Text, Opaque: c.Opaque}})
		}
		turn := &turns[len(turns)-1]
		turn.Reply.Calls = append(turn.Reply.Calls, model.Call{ID: c.CallID, Tool: c.Tool, Args: c.args()})
		turn.Results = append(turn.Results, shownResult(c.result, maxResult))
	}
	return turns
}

func shownResult(result *record.ToolResult, limit int) model.Result {
	content := result.Content()
	if result.Note != "" {
		content += model.BesideResult + result.Note
	}
	return model.Result{Content: cutMiddle(content, limit), IsError: result.IsError, Images: unloaded(result.Images)}
}

// LastText returns what the model last wrote beside its calls in the open run, if anything.
func LastText(tx *journal.Snapshot) string {
	for _, c := range slices.Backward(openCalls(tx)) {
		if strings.TrimSpace(c.Text) != "" {
			return c.Text
		}
	}
	return ""
}

func (c call) hasBody() bool { return string(c.Args) != "null" || string(c.result.Result) != "null" }

func (c call) args() string {
	if c.Malformed {
		return record.Plain(c.Args)
	}
	return string(c.Args)
}

// cutMiddle shortens a text to about limit bytes. It keeps the end too, where a tool says
// how it ended, or how to read on.
func cutMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	tail := limit / 4
	head := limit - tail
	return strings.ToValidUTF8(fmt.Sprintf("%s… (%d more bytes) …%s", text[:head], len(text)-limit, text[len(text)-tail:]), "")
}

// distinguishCalls gives a new id to each call that has an earlier one's. Some servers count
// from one in every run, and providers refuse a prompt in which an id occurs twice.
func distinguishCalls(req *model.Request) {
	seen := map[string]bool{}
	visit := func(turns []model.Turn) {
		for _, turn := range turns {
			for i := range turn.Reply.Calls {
				id := &turn.Reply.Calls[i].ID
				if *id == "" || seen[*id] {
					// Nine letters and digits are the one form that every provider takes.
					*id = tree.Hash(fmt.Append(nil, len(seen), *id))[:9]
				}
				seen[*id] = true
			}
		}
	}
	for _, message := range req.Messages {
		visit(message.Turns)
	}
	visit(req.Turns)
}
