package model

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

// anthropicMaxTokens is the default for a limit that this API requires.
const anthropicMaxTokens = 8192

var anthropicProvider = provider{
	name:        "anthropic",
	keyVariable: "ANTHROPIC_API_KEY",
	urlVariable: "ANTHROPIC_BASE_URL",
	defaultURL:  "https://api.anthropic.com/",
	ask:         askAnthropic,
}

// callPlace marks, among the blocks kept in Reply.Opaque, where the next call goes.
var callPlace = json.RawMessage(`{"type":"tool_use"}`)

func askAnthropic(ctx context.Context, to endpoint, req Request) (answer, error) {
	// A bare service, unlike a client, reads nothing from the environment.
	options := []option.RequestOption{
		option.WithBaseURL(to.url), option.WithHTTPClient(to.client), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// Without a time-out of its own, the SDK refuses a large max_tokens.
		option.WithRequestTimeout(to.opts.Timeout),
	}
	if to.key != "" {
		options = append(options, option.WithAPIKey(to.key))
	}
	service := anthropic.NewMessageService(options...)
	message, err := service.New(ctx, anthropicParams(to, req))
	if err != nil {
		return answer{}, err
	}
	if message == nil || !message.JSON.Content.Valid() {
		return answer{}, &Error{Message: "the answer has no content", Retryable: true}
	}
	if message.StopReason == anthropic.StopReasonRefusal {
		return answer{}, &Error{Message: "the model refused to answer", Rejected: true}
	}
	full := message.StopReason == anthropic.StopReasonModelContextWindowExceeded
	return answer{Reply: anthropicReply(message), cut: full || message.StopReason == anthropic.StopReasonMaxTokens, contextFull: full}, nil
}

func anthropicReply(message *anthropic.Message) Reply {
	usage := message.Usage
	reply := Reply{Usage: Usage{
		InputTokens:  usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens,
		OutputTokens: usage.OutputTokens,
	}}
	var text strings.Builder
	var blocks []json.RawMessage
	var list callList
	thinking := false
	for _, block := range message.Content {
		raw := json.RawMessage(block.RawJSON())
		switch block.Type {
		case "text":
			text.WriteString(block.Text)
			if isBlank(block.Text) {
				continue
			}
		case "tool_use":
			if !list.add(Call{ID: block.ID, Tool: block.Name, Args: string(block.Input)}) {
				continue
			}
			raw = callPlace
		default:
			thinking = true
		}
		blocks = append(blocks, raw)
	}
	reply.Text, reply.Calls = text.String(), list.calls
	// Thinking blocks are signed, and must go back unchanged and in their places.
	if thinking && len(reply.Calls) > 0 {
		reply.Opaque = encode(blocks)
	}
	return reply
}

func anthropicParams(to endpoint, req Request) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: to.model, MaxTokens: cmp.Or(to.opts.MaxTokens, anthropicMaxTokens)}
	if to.opts.Temperature != nil {
		params.SetExtraFields(map[string]any{"temperature": *to.opts.Temperature})
	}
	if req.System() != "" {
		params.System = []anthropic.TextBlockParam{{Text: req.System()}}
	}
	for _, tool := range req.Tools {
		offered := &anthropic.ToolParam{
			Name:        tool.Name,
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](encode(offeredSchema(tool.InputSchema))),
		}
		if tool.Description != "" {
			offered.Description = anthropic.String(tool.Description)
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: offered})
	}
	for _, m := range req.Messages {
		if m.Role == roleAssistant {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(anthropic.NewTextBlock(m.Content)))
		} else {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(anthropic.NewTextBlock(m.Content)))
		}
	}
	for _, turn := range req.Turns {
		results := make([]anthropic.ContentBlockParamUnion, len(turn.Results))
		for i, result := range turn.Results {
			results[i] = anthropic.NewToolResultBlock(turn.Reply.Calls[i].ID, result.Content, result.IsError)
		}
		params.Messages = append(params.Messages,
			anthropic.NewAssistantMessage(anthropicCalls(turn.Reply)...), anthropic.NewUserMessage(results...))
	}
	return params
}

func anthropicCalls(reply Reply) []anthropic.ContentBlockParamUnion {
	var calls, blocks []anthropic.ContentBlockParamUnion
	for _, call := range reply.Calls {
		calls = append(calls, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Args), call.Tool))
	}
	var kept []json.RawMessage
	if json.Unmarshal(reply.Opaque, &kept) != nil && !isBlank(reply.Text) {
		blocks = append(blocks, anthropic.NewTextBlock(reply.Text))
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
