package model

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
)

func askResponses(ctx context.Context, to endpoint, p prompt) (answer, error) {
	service := responses.NewResponseService(openAIOptions(to)...)
	var resp *http.Response
	if _, err := service.New(ctx, responsesParams(to, p), option.WithResponseBodyInto(&resp)); err != nil {
		return answer{}, err
	}
	return receive(resp, &responsesReader{model: to.model, deltas: to.deltas}, to.client.timeouts)
}

func responsesParams(to endpoint, p prompt) responses.ResponseNewParams {
	// The conversation stays in the journal, where a rewind can reach it. So the model's
	// reasoning must come along with its reply, to be sent back.
	params := responses.ResponseNewParams{Model: to.model, Store: openai.Bool(false)}
	if !to.dropOpaque {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	params.Reasoning.Effort = shared.ReasoningEffort(to.opts.ReasoningEffort)
	if to.opts.MaxTokens > 0 {
		params.MaxOutputTokens = openai.Int(to.opts.MaxTokens)
	}
	if to.opts.Temperature != nil {
		params.Temperature = openai.Float(*to.opts.Temperature)
	}
	for _, tool := range p.tools {
		// This API is strict by default, which would make every optional argument required.
		offered := responses.ToolParamOfFunction(tool.Name, tool.parameters(), false)
		offered.OfFunction.Description = openai.String(tool.Description)
		params.Tools = append(params.Tools, offered)
	}

	// From 5.6 on, a cache entry is found only where a request has a mark.
	marks := gptAtLeast(to.model, 5, 6) && !to.noCacheMarks
	var input responses.ResponseInputParam
	if p.instructions != "" {
		input = append(input, responsesMessage(responses.EasyInputMessageRoleSystem, step{text: p.instructions}, marks))
	}
	for i, s := range p.steps {
		if s.role == roleUser {
			input = append(input, responsesMessage(responses.EasyInputMessageRoleUser, s, marks && i < p.history))
			continue
		}
		if i < p.history {
			s.calls = replaceIDs(s.calls, tooLongForOpenAI)
		}
		input = append(input, responsesItems(s, to.model)...)
		for n, result := range s.results {
			output := responses.ResponseInputItemParamOfFunctionCallOutput(result.labelled())
			output.OfFunctionCallOutput.CallID = openai.String(s.calls[n].ID)
			input = append(input, output)
		}
		if shown := s.resultImages(); len(shown.images) > 0 {
			input = append(input, responsesMessage(responses.EasyInputMessageRoleUser, shown, false))
		}
	}
	params.Input.OfInputItemList = input
	return params
}

func responsesMessage(role responses.EasyInputMessageRole, s step, mark bool) responses.ResponseInputItemUnionParam {
	var parts responses.ResponseInputMessageContentListParam
	for _, image := range s.images {
		part := responses.ResponseInputImageParam{ImageURL: openai.String(image.dataURL()), Detail: responses.ResponseInputImageDetailAuto}
		parts = append(parts, responses.ResponseInputContentUnionParam{OfInputImage: &part})
	}
	text := responses.ResponseInputTextParam{Text: s.text}
	if mark {
		text.PromptCacheBreakpoint.Mode = "explicit"
	}
	return responses.ResponseInputItemParamOfMessage(append(parts, responses.ResponseInputContentUnionParam{OfInputText: &text}), role)
}

// responsesItems returns a reply as the model gave it, or else as text and calls.
func responsesItems(s step, model string) []responses.ResponseInputItemUnionParam {
	var items []responses.ResponseInputItemUnionParam
	for _, raw := range keptItems(s, model) {
		items = append(items, param.Override[responses.ResponseInputItemUnionParam](raw))
	}
	if len(items) > 0 {
		return items
	}
	if s.text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(s.text, responses.EasyInputMessageRoleAssistant))
	}
	for _, call := range s.calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Args, call.ID, call.Tool))
	}
	return items
}

// keptItems returns the items that the model gave, with the step's calls in their places.
// The API takes a reply's items all together or not at all, so there are none if the step
// no longer says what they say.
func keptItems(s step, model string) []json.RawMessage {
	var kept responsesOpaque
	if json.Unmarshal(s.opaque, &kept) != nil || kept.Model != model {
		return nil
	}
	calls, text := s.calls, ""
	for i, item := range kept.Items {
		switch field(item, "type") {
		case "message":
			text += messageText(item)
		case "function_call":
			if len(calls) == 0 {
				return nil
			}
			call := map[string]string{"call_id": calls[0].ID, "name": calls[0].Tool, "arguments": calls[0].Args}
			kept.Items[i] = mergePatch(item, encode(call))
			calls = calls[1:]
		}
	}
	if len(calls) > 0 || orEmptyText(withoutThinking(text).text) != orEmptyText(s.text) {
		return nil
	}
	return kept.Items
}
