package prompt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sort"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Sizes are in bytes, since each provider counts tokens in its own way. A guess that turns
// out too high costs one refused request, after which the size is learnt.
const (
	bytesPerToken = 3
	// maxRoom bounds the prompt of a model whose size is not known.
	maxRoom = 4 << 20
	// imageSize is what an image counts for, and overhead the markup of a message or call.
	imageSize = 1500 * bytesPerToken
	overhead  = 24
	// minResult is what is left of a result of the latest turn, however little room there is.
	minResult = 200
	// steppedFrom is the smallest conversation_max_messages that is ever cut in steps.
	steppedFrom = 20
)

// windowOf returns what is still true of a process's window, with what its open run has
// learnt.
func windowOf(p *record.Process, m *manifest.Manifest) record.Window {
	o := m.ModelOptions
	key := tree.Hash(fmt.Append(nil, m.Model, o.BaseURL, o.ContextTokens, o.MaxTokens, m.Context))[:16]
	window := p.Window
	if window.Model != key {
		window = record.Window{Model: key}
	}
	if window.Operation != p.Operation {
		window.From, window.Operation = 0, p.Operation
	}
	window.Bytes = cmp.Or(p.Open.Fit.Bytes, window.Bytes)
	return window
}

// cutsInSteps reports whether a full window drops a quarter of its messages at once. One that
// slid by a turn would never be cached, which costs most where it holds tool results.
func cutsInSteps(context manifest.Context) bool {
	return context.ToolHistory && context.ConversationMaxMessages >= steppedFrom
}

func roomFor(o manifest.ModelOptions, window record.Window) int {
	return min(cmp.Or(window.Bytes, maxRoom), roomIn(o.ContextTokens, o))
}

// roomIn returns what a context of some tokens leaves for the prompt, beside the reply.
func roomIn(tokens int64, o manifest.ModelOptions) int {
	const usualReply = 8192
	if tokens == 0 {
		return maxRoom
	}
	reply := min(cmp.Or(o.MaxTokens, min(usualReply, tokens/4)), tokens/2)
	return int(min(maxRoom, (tokens-reply)*bytesPerToken))
}

// Smaller returns the size to try after a provider refused the prompt for its length.
// Tokens is the model's context, if the provider named it.
func (p Prompt) Smaller(tokens int64, o manifest.ModelOptions) int {
	return max(1, min(p.Size*7/10, roomIn(tokens, o)))
}

// cut decides what gives way in a prompt that is too large. It reads no journal.
type cut struct {
	room, maxMessages int
	// fixed is the size of what cannot give way.
	fixed   int
	summary []model.Message
	history []exchange
	turns   []model.Turn
	fit     record.Fit
}

// cutToFit lets go of things in the order in which they are least missed. Each cut makes
// more room than is needed, so that the next requests start as this one does and can be
// cached. With stepped that goes for the count of messages too.
func (c *cut) cutToFit(stepped bool) {
	before := c.fit
	for i := range c.fit.Cleared {
		c.turns[i] = cleared(c.turns[i])
	}
	if c.tooMany() {
		keep := c.maxMessages - 1
		if stepped {
			keep = keep * 3 / 4
		}
		c.dropWhile(func() bool { return c.count() > keep })
	}
	if c.size() > c.room {
		target := c.room * 3 / 4
		c.dropWhile(func() bool { return c.size() > target && sizeOfHistory(c.history) > c.room/4 })
		for ; c.size() > target && c.fit.Cleared < len(c.turns)-1; c.fit.Cleared++ {
			c.turns[c.fit.Cleared] = cleared(c.turns[c.fit.Cleared])
		}
		c.shortenLastResults(c.room / 4)
		c.dropWhile(func() bool { return c.size() > c.room })
		if c.size() > c.room {
			c.summary = nil
			c.shortenLastResults(0)
		}
	}
	if c.fit != before {
		c.fit.Rewritten = len(c.turns)
	}
}

func (c *cut) dropWhile(tooMuch func() bool) {
	for len(c.history) > 0 && tooMuch() {
		c.fit.From, c.history = c.history[0].last+1, c.history[1:]
	}
}

// shortenLastResults cuts the latest turn's results to the room that the rest leaves, but
// not below a size. The longest are cut first.
func (c *cut) shortenLastResults(least int) {
	over := c.size() - c.room
	if over <= 0 || len(c.turns) == 0 {
		return
	}
	const marker = 40
	results := c.turns[len(c.turns)-1].Results
	sizeAt := func(limit int) (size int) {
		for _, result := range results {
			size += min(len(result.Content), limit+marker)
		}
		return size
	}
	allowed := max(sizeAt(maxResult)-over, least)
	limit := max(sort.Search(maxResult, func(limit int) bool { return sizeAt(limit) > allowed })-1, minResult)
	for i, result := range results {
		if len(result.Content) > limit+marker {
			results[i].Content = cutMiddle(result.Content, limit)
		}
	}
}

// cleared returns a turn with its calls, but with nothing long.
func cleared(turn model.Turn) model.Turn {
	const short = 100
	turn.Reply.Text = printable.Clip(turn.Reply.Text, short)
	for i, c := range turn.Reply.Calls {
		if json.Valid([]byte(c.Args)) {
			turn.Reply.Calls[i].Args = record.Shorten(json.RawMessage(c.Args), short)
		} else {
			turn.Reply.Calls[i].Args = printable.Clip(c.Args, short)
		}
		if len(turn.Results[i].Content) > minResult || len(turn.Results[i].Images) > 0 {
			turn.Results[i].Images = nil
			turn.Results[i].Content = "[This result was removed to make room. The call was made.]"
		}
	}
	return turn
}

func (c *cut) count() (n int) {
	for _, x := range c.history {
		n += len(x.messages)
	}
	return n
}

// tooMany reports more messages than the manifest allows. The run's event is one of them.
func (c *cut) tooMany() bool { return c.maxMessages > 0 && c.count() >= c.maxMessages }

func (c *cut) size() int {
	return c.fixed + sizeOfMessages(c.summary) + sizeOfHistory(c.history) + sizeOfTurns(c.turns)
}

// smallest reports a prompt that is over its room with all cut that can be.
func (c *cut) smallest() bool { return c.size() > c.room }

func (c *cut) messages() []model.Message {
	messages := c.summary
	for _, x := range c.history {
		messages = append(messages, x.messages...)
	}
	return messages
}

func (c *cut) markedTurns() []model.Turn {
	for i := range min(c.fit.Rewritten, len(c.turns)) {
		c.turns[i].Rewritten = true
	}
	return c.turns
}

func sizeOf(req model.Request) int {
	size := len(req.Instructions) + len(req.Situation) + sizeOfMessages(req.Messages)
	for _, tool := range req.Tools {
		size += overhead + len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	return size
}

func sizeOfHistory(history []exchange) (size int) {
	for _, x := range history {
		size += x.size
	}
	return size
}

func sizeOfMessages(messages []model.Message) (size int) {
	for _, m := range messages {
		size += overhead + len(m.Content) + len(m.Opaque) + imageSize*len(m.Images) + sizeOfTurns(m.Turns)
	}
	return size
}

func sizeOfTurns(turns []model.Turn) (size int) {
	for _, turn := range turns {
		size += len(turn.Reply.Text) + len(turn.Reply.Opaque)
		for i, c := range turn.Reply.Calls {
			size += 2*overhead + len(c.Tool) + len(c.Args) + len(turn.Results[i].Content) + imageSize*len(turn.Results[i].Images)
		}
	}
	return size
}
