package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

// This API requires max_tokens. From their fifth generation on, Claude models think by
// default, and thinking counts against it.
const (
	anthropicMaxTokens = 8192
	thinkingMaxTokens  = 32000
)

var thinksByDefault = regexp.MustCompile(`claude-[a-z]+-[5-9]\b`)

var anthropicProvider = provider{
	name:        "anthropic",
	keyVariable: "ANTHROPIC_API_KEY",
	urlVariable: "ANTHROPIC_BASE_URL",
	defaultURL:  "https://api.anthropic.com/",
	ask:         askAnthropic,
}

// callPlace marks, among the blocks kept in Reply.Opaque, where the next call goes.
var callPlace = json.RawMessage(`{"type":"tool_use"}`)

func askAnthropic(ctx context.Context, to endpoint, p prompt) (answer, error) {
	// A bare service, unlike a client, reads nothing from the environment.
	options := []option.RequestOption{
		option.WithBaseURL(to.url), option.WithHTTPClient(to.client), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// Without a time-out of its own, the SDK refuses a large max_tokens.
		option.WithRequestTimeout(to.client.timeouts.ceiling),
	}
	if to.key != "" {
		options = append(options, option.WithAPIKey(to.key))
	}
	if !to.noStream {
		options = append(options, option.WithJSONSet("stream", true))
	}
	service := anthropic.NewMessageService(options...)
	var resp *http.Response
	if _, err := service.New(ctx, anthropicParams(to, p), option.WithResponseBodyInto(&resp)); err != nil {
		return answer{}, err
	}
	return receive(resp, &anthropicReader{deltas: to.deltas, inputs: map[int64][]byte{}}, to.client.timeouts)
}

func anthropicParams(to endpoint, p prompt) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: to.model, MaxTokens: cmp.Or(to.opts.MaxTokens, to.modelLimit, anthropicMaxTokens)}
	if thinksByDefault.MatchString(to.model) {
		params.MaxTokens = cmp.Or(to.opts.MaxTokens, to.modelLimit, thinkingMaxTokens)
	}
	if to.opts.ReasoningEffort == "none" {
		params.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	} else {
		params.OutputConfig.Effort = anthropic.OutputConfigEffort(to.opts.ReasoningEffort)
	}
	if to.opts.Temperature != nil {
		params.SetExtraFields(map[string]any{"temperature": *to.opts.Temperature})
	}
	if p.instructions != "" {
		params.System = []anthropic.TextBlockParam{{Text: p.instructions}}
	}
	for _, tool := range p.tools {
		offered := &anthropic.ToolParam{
			Name:        tool.Name,
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.InputSchema),
		}
		if tool.Description != "" {
			offered.Description = anthropic.String(tool.Description)
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: offered})
	}
	// events holds the position of each user's message among the API's messages.
	var events []int
	for i, s := range p.steps {
		if s.role == roleUser {
			events = append(events, len(params.Messages))
			params.Messages = append(params.Messages, anthropicUserMessage(s))
			continue
		}
		if i < p.history {
			s.calls = replaceIDs(s.calls, notInToolName.MatchString)
		}
		params.Messages = append(params.Messages, anthropic.NewAssistantMessage(anthropicBlocks(s)...))
		var results []anthropic.ContentBlockParamUnion
		for n, result := range s.results {
			results = append(results, anthropicResult(s.calls[n].ID, result))
		}
		if len(results) > 0 {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(results...))
		}
	}
	if !to.noCacheMarks {
		markAnthropicCache(&params, events)
	}
	return params
}

// markAnthropicCache sets the four marks that a request may have. Nothing is cached but
// up to a mark, and the API looks only 20 blocks back from one for an earlier entry.
func markAnthropicCache(params *anthropic.MessageNewParams, events []int) {
	mark := anthropic.NewCacheControlEphemeralParam()
	markEndOf := func(i int) {
		var blocks []anthropic.ContentBlockParamUnion
		if message := params.Messages[i]; message.OfUser != nil {
			blocks = message.OfUser.Content
		} else {
			blocks = message.OfAssistant.Content
		}
		*blocks[len(blocks)-1].GetCacheControl() = mark
	}
	// Tools come before the instructions. Both outlast a change to the history.
	if len(params.System) > 0 {
		params.System[0].CacheControl = mark
	} else if len(params.Tools) > 0 {
		params.Tools[len(params.Tools)-1].OfTool.CacheControl = mark
	}
	// The previous run's history is read, and this run's is written for the next.
	for _, event := range events[max(0, len(events)-2):] {
		if event > 0 {
			markEndOf(event - 1)
		}
	}
	// The whole prompt is the start of this run's next one.
	markEndOf(len(params.Messages) - 1)
}

func anthropicUserMessage(s step) anthropic.MessageParam {
	var blocks []anthropic.ContentBlockParamUnion
	for _, image := range s.images {
		blocks = append(blocks, anthropic.NewImageBlockBase64(image.MediaType, image.base64()))
	}
	return anthropic.NewUserMessage(append(blocks, anthropic.NewTextBlock(s.text))...)
}

func anthropicResult(callID string, result Result) anthropic.ContentBlockParamUnion {
	block := anthropic.NewToolResultBlock(callID, result.Content, result.IsError)
	for _, image := range result.Images {
		part := anthropic.ToolResultBlockParamContentUnion{OfImage: anthropic.NewImageBlockBase64(image.MediaType, image.base64()).OfImage}
		block.OfToolResult.Content = append(block.OfToolResult.Content, part)
	}
	return block
}

func anthropicBlocks(s step) []anthropic.ContentBlockParamUnion {
	var calls, blocks []anthropic.ContentBlockParamUnion
	for _, call := range s.calls {
		calls = append(calls, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Args), call.Tool))
	}
	// A thinking block is bound to the prompt before it, and refused after any other.
	var kept []json.RawMessage
	if s.rewritten || json.Unmarshal(s.opaque, &kept) != nil {
		kept = nil
	}
	if len(kept) == 0 && s.text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(s.text))
	}
	for _, raw := range kept {
		if field(raw, "type") != "tool_use" {
			blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](raw))
		} else if len(calls) > 0 {
			blocks, calls = append(blocks, calls[0]), calls[1:]
		}
	}
	return append(blocks, calls...)
}
