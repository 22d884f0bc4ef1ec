package modeltest

import (
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
)

const imageTokens = 256

// Tokens is the servers' count for a prompt: one for four bytes, and at least one a word.
// An image counts as 256.
func Tokens(req model.Request) int64 {
	var total int64
	for _, piece := range pieces(req) {
		total += countTokens(piece)
	}
	for _, m := range req.Messages {
		total += imageTokens * int64(len(m.Images))
	}
	return total
}

func countTokens(text string) int64 {
	return int64(max((len(text)+3)/4, len(strings.Fields(text))))
}

// pieces returns all that the model reads of a prompt.
func pieces(req model.Request) []string {
	var all []string
	addTurns := func(turns []model.Turn) {
		for _, turn := range turns {
			all = append(all, turn.Reply.Text)
			for _, call := range turn.Reply.Calls {
				all = append(all, call.Tool+call.Args)
			}
			for _, result := range turn.Results {
				all = append(all, result.Content)
			}
		}
	}
	for _, tool := range req.Tools {
		all = append(all, tool.Name+tool.Description+string(tool.InputSchema))
	}
	all = append(all, req.System())
	for _, m := range req.Messages {
		addTurns(m.Turns)
		all = append(all, m.Content)
	}
	addTurns(req.Turns)
	return all
}
