package prompt_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/agent/prompt"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var marks = regexp.MustCompile(`mark\d+x`)

// story plays runs whose every text bears the run's mark. Its model's summary is the list
// of the marks that it was shown, so a mark lasts for as long as any summary carries it.
type story struct {
	testjournal.Process
	random *rand.Rand
}

func (s story) build(tx *journal.Tx) prompt.Prompt {
	p, err := prompt.Build(tx.Snapshot, tx.Deployed())
	s.Must(err)
	return p
}

func marksIn(req model.Request) []string {
	return slices.Compact(slices.Sorted(slices.Values(marks.FindAllString(fmt.Sprint(req.Messages, req.Turns), -1))))
}

// run returns the marks of its first prompt, and those of all its requests.
func (s story) run(tx *journal.Tx) (shown, sent []string) {
	mark := fmt.Sprintf("mark%dx", tx.P.Runs+1)
	text := func() string { return mark + strings.Repeat(" w", s.random.IntN(600)) }
	s.Begin(tx, text())
	p := s.build(tx)
	for ; p.Summary != nil; p = s.build(tx) {
		sent = append(sent, marksIn(p.Request)...)
		s.Must(process.AddSummary(tx, p.Summary.Written("about "+strings.Join(marksIn(p.Request), " "))))
	}
	shown = marksIn(p.Request)
	for call := range s.random.IntN(4) {
		s.Must(process.KeepCut(tx, p.Fit, p.Window))
		s.Must(process.AskForTools(tx, []record.ToolCall{{Tool: "t", Args: record.Quote(text())}}))
		s.Must(process.EndCall(tx, call, record.ToolResult{Result: record.Quote(strings.Repeat(text(), 1+s.random.IntN(20)))}))
		p = s.build(tx)
		if p.Size > room {
			s.T.Fatalf("run %d has a prompt of %d bytes", tx.P.Runs, p.Size)
		}
	}
	if tx.P.Open.Calls > 0 && s.random.IntN(4) == 0 {
		s.Must(process.FailRun(tx, record.Failure{ErrorType: record.FailureInterrupted}))
	} else {
		s.Reply(tx, text())
	}
	return shown, slices.Concat(sent, shown)
}

func (s story) operate(tx *journal.Tx) {
	target := fmt.Sprint("run:", 1+s.random.Int64N(tx.P.Runs))
	requests := []wire.Request{
		{Operation: wire.Revert, TargetEntryID: target}, {Operation: wire.Revert, TargetEntryID: target, Mode: rewind.ConversationOnly},
		{Operation: wire.Rewind, TargetEntryID: target}, {Operation: wire.Undo}, {Operation: wire.Redo}, {Operation: wire.Redo},
	}
	draft, err := rewind.Plan(tx.Snapshot, requests[s.random.IntN(len(requests))], 0)
	if err == nil && draft.Refusal == nil {
		s.Commit(tx, draft)
	}
}

func liveMarks(tx *journal.Tx) (live []string) {
	for _, run := range tx.Runs(1, tx.P.Runs) {
		if !tx.Dead()[record.Conversation].Has(run.FirstSeq) {
			live = append(live, fmt.Sprintf("mark%dx", run.Number))
		}
	}
	return slices.Sorted(slices.Values(live))
}

// room is what 4,000 tokens leave for a prompt.
const room = 9000

func TestThePromptHoldsExactlyTheLiveRuns(t *testing.T) {
	for seed := range uint64(12) {
		p := testjournal.Deploy(t, testjournal.Memory(t),
			"{name: p, model: 'openai:m', model_options: {context_tokens: 4000}, context: {compaction: true, tool_history: true, conversation_max_messages: 12}}")
		s := story{p, rand.New(rand.NewPCG(seed, 0))}
		p.Write(func(tx *journal.Tx) {
			for range 40 {
				shown, sent := s.run(tx)
				live := liveMarks(tx)
				if !slices.Equal(shown, live) || slices.ContainsFunc(sent, func(mark string) bool { return !slices.Contains(live, mark) }) {
					t.Fatalf("seed %d, run %d:\nlive  %v\nshown %v\nsent  %v", seed, tx.P.Runs, live, shown, sent)
				}
				if s.random.IntN(4) == 0 {
					s.operate(tx)
				}
			}
			if tx.CountType(span.Of(1, tx.P.Head), record.TypeSummary) < 3 || tx.P.Rewinds == 0 {
				t.Errorf("seed %d tests little", seed)
			}
		})
	}
}
