package agent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func rolesOf(messages []model.Message) (roles []string) {
	for _, m := range messages {
		roles = append(roles, m.Role)
	}
	return roles
}

func TestATurnThatEndedBadlyIsClosed(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	r.Model.Queue(modeltest.Response{Status: 401, Body: `{"error":{"message":"wrong key"}}`})
	check.Equal(t, a.Say("ship order 7").Status, "failed")
	a.Say("hello")
	check.Lacks(t, r.Sent(), "order 7")
	retried := check.Must(r.Retry(r.Ctx, "shop", "run:1", ""))(t)
	check.Equal(t, a.Wait(retried).Status, "completed")
	check.Equal(t, strings.Count(r.Sent(), "order 7"), 1)

	r.Model.Filter("ch_1")
	check.Equal(t, a.Say(`call charge {"order":"A"}`).Status, "failed")
	check.Equal(t, a.Say("Go on.").Status, "completed")
	messages := r.Prompt().Messages
	last := messages[len(messages)-3:]
	check.Equal(t, rolesOf(last), []string{"user", "assistant", "user"})
	check.Contains(t, last[1].Content, `charge {"order":"A"}: it succeeded`)
	check.Equal(t, last[2].Content, "Go on.")
}

func TestToolHistoryLeavesWithItsRun(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"openai", "anthropic"} {
		r := rig.New(t, rig.Options{Model: modeltest.Start(t, provider, rig.Script)})
		a := r.Deploy("p", "context: {state_tool: true, tool_history: true}")
		a.Say("set first to 1")
		a.Say("set second to 2")
		check.Equal(t, a.Say("hello").Status, "completed")
		turn := r.Prompt().Messages[1].Turns[0]
		check.Equal(t, turn.Reply.Calls[0].Tool, "update_state")
		check.Equal(t, turn.Results[0].Content, `{"updated":"first"}`)
		check.Equal(t, a.Plan(rig.Revert("run:1")).Totals.Exposed, 2)
		a.Apply(rig.Revert("run:1"))
		a.Say("hello")
		check.Lacks(t, r.Sent(), "first")
		check.Contains(t, r.Sent(), `updated\":\"second`)
	}
}

func TestTheContextNeverWedges(t *testing.T) {
	t.Parallel()
	const turns = 21
	for _, setting := range []string{"tool_history: false", "tool_history: true", "compaction: true"} {
		t.Run(setting, func(t *testing.T) {
			r := rig.Served(t)
			r.Model.LimitContext(8000)
			a := r.Deploy("p", "context: {"+setting+"}\nworkspace: ./work\nplugins: [{wasm: 'builtin:files', files: read}]")
			a.Say("the first words")
			check.Contains(t, a.Say(strings.Repeat("long ", 16<<10)).Error, "too long for the model even with no history")
			for range 4 {
				check.Equal(t, a.Say("hello").Status, "completed")
				check.Contains(t, r.Sent(), "the first words")
			}
			before := len(r.Prompts())
			for i := range turns {
				check.Equal(t, a.Say(fmt.Sprintf("echo %d %s", i, strings.Repeat("word ", 400))).Status, "completed")
				check.Contains(t, r.Sent(), fmt.Sprint("echo ", max(i-1, 0)))
			}
			if refused := len(r.Prompts()) - before - turns - len(a.Entries("summary")); refused != 1 {
				t.Errorf("%d requests were refused, and the size is learnt from one", refused)
			}
			check.Equal(t, strings.Contains(r.Sent(), "the first words"), setting == "compaction: true")

			r.Write("work/big", strings.Repeat("a line of text\n", 1500))
			reads := slices.Repeat([]string{`{"tool":"read_file","args":{"path":"big"}}`}, 8)
			check.Equal(t, a.Say("calls ["+strings.Join(reads, ",")+"]").Status, "completed")
			check.Equal(t, a.Say("hello").Status, "completed")
		})
	}
}

func TestARewindCrossesASummary(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "context: {compaction: true, conversation_max_messages: 6}")
	for _, text := range []string{"alpha", "INJECTED", "gamma", "delta", "epsilon", "zeta"} {
		a.Say(text)
	}
	check.Contains(t, r.Prompt().Messages[0].Content, "SUMMARY", "INJECTED")
	check.Equal(t, a.Plan(rig.Revert("run:2")).Totals.Exposed, 4)
	a.Apply(rig.Revert("run:2"))
	before := len(r.Prompts())
	a.Say("eta")
	for _, body := range r.Model.Bodies()[before:] {
		check.Lacks(t, string(body), "INJECTED")
	}
	check.Contains(t, r.Sent(), "alpha")

	a.Apply(rig.Rewind("run:2"))
	a.Say("theta")
	check.Equal(t, rolesOf(r.Prompt().Messages), []string{"user", "assistant", "user"})
	check.Equal(t, r.Prompt().Messages[2].Content, "theta")
}

func TestARewindCrossesTheWindowAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("p", "context: {conversation_max_messages: 5}")
	for i := 1; i <= 8; i++ {
		a.Say(fmt.Sprint("turn ", i))
	}
	then := r.Prompts()[3]
	a.Apply(rig.Rewind("run:4"))
	r.Restart()
	a.Say("turn 4")
	check.Equal(t, r.Prompt(), then)
	check.Equal(t, len(then.Messages), 5)
}

// A provider's cache serves the start that a prompt shares with the one before.
func TestAPromptRepeatsTheOneBefore(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "instructions: You keep the prices of a shop.\ncontext: {state_tool: true, tool_history: true}")
	var previous string
	var repeated, all int
	for i := range 40 {
		a.Say(fmt.Sprintf("set k%d to %d", i%5, i))
		var body struct{ Tools, Messages json.RawMessage }
		check.OK(t, json.Unmarshal([]byte(r.Sent()), &body))
		prompt := string(body.Tools) + string(body.Messages)
		for at := 0; at < min(len(prompt), len(previous)) && prompt[at] == previous[at]; at++ {
			repeated++
		}
		all += len(prompt)
		previous = prompt
	}
	if repeated*100 < all*85 {
		t.Errorf("only %d of %d bytes repeat", repeated, all)
	}
}

func TestImagesGoWithTheirTurn(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	var picture bytes.Buffer
	check.OK(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	images := [][]byte{picture.Bytes()}
	check.Fails(t, fault.InvalidField)(a.Post(agent.Message{Text: "x", Images: [][]byte{[]byte("%PDF-1.7")}}))
	check.Fails(t, fault.TooLarge)(a.Post(agent.Message{Text: "x", Images: slices.Repeat(images, 9)}))
	check.Fails(t, fault.InvalidField)(a.Post(agent.Message{Text: "x", Metadata: json.RawMessage(`[1]`)}))

	// An image that still waits outlasts a pruning, and an export.
	a.Say("one")
	a.Say("two")
	a.Suspend()
	eventID := check.Must(a.Post(agent.Message{Text: "what is this?", Images: images, Metadata: json.RawMessage(`{"customer":"c_77"}`)}))(t)
	check.Must(r.Prune(r.Ctx, "p", service.PruneOptions{KeepRuns: 1}))(t)
	a = a.CopyTo(rig.New(t), "p")
	a.Resume()
	a.Wait(eventID)
	a.Say("and now?")
	check.Equal(t, r.Prompt().Messages[4].Images, []model.Image{{MediaType: "image/png", Data: picture.Bytes()}})
	check.Lacks(t, r.Sent(), "c_77")
	a.Apply(rig.Revert("run:3"))
	a.Say("and now?")
	check.Lacks(t, r.Sent(), "image/png")
}
