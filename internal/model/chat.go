package model

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

var openAIProvider = provider{
	name:        "openai",
	keyVariable: "OPENAI_API_KEY",
	urlVariable: "OPENAI_BASE_URL",
	defaultURL:  "https://api.openai.com/v1/",
	ask:         askOpenAI,
}

// OpenAI's newer models refuse max_tokens, and some other servers ignore its successor.
var openAIModelName = regexp.MustCompile(`^(gpt-\d|o\d|chatgpt-|ft:)`)

// reasoningFields are what compatible servers add to a message, and want back
// while its tool calls are being answered.
var reasoningFields = []string{"reasoning_content", "reasoning_details"}

func askOpenAI(ctx context.Context, to endpoint, req Request) (answer, error) {
	// A bare service, unlike a client, reads nothing from the environment.
	service := openai.NewChatCompletionService(
		option.WithBaseURL(to.url), option.WithAPIKey(to.key), option.WithHTTPClient(to.client), option.WithMaxRetries(0))
	var completion chatCompletion
	if _, err := service.New(ctx, openAIParams(to, req), option.WithResponseBodyInto(&completion)); err != nil {
		return answer{}, err
	}
	return completion.answer()
}

func openAIParams(to endpoint, req Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: to.model}
	if limit := to.opts.MaxTokens; limit > 0 && openAIModelName.MatchString(to.model) {
		params.MaxCompletionTokens = openai.Int(limit)
	} else if limit > 0 {
		params.MaxTokens = openai.Int(limit)
	}
	if to.opts.Temperature != nil {
		params.Temperature = openai.Float(*to.opts.Temperature)
	}
	for _, tool := range req.Tools {
		function := openai.FunctionDefinitionParam{Name: tool.Name, Parameters: offeredSchema(tool.InputSchema)}
		function.Description = openai.String(tool.Description)
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}

	if req.System() != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System()))
	}
	for _, m := range req.Messages {
		if m.Role == roleAssistant {
			params.Messages = append(params.Messages, openai.AssistantMessage(m.Content))
		} else {
			params.Messages = append(params.Messages, openai.UserMessage(m.Content))
		}
	}
	for _, turn := range req.Turns {
		params.Messages = append(params.Messages, openAICalls(turn.Reply))
		for i, result := range turn.Results {
			// This API has no flag for a failed call.
			if result.IsError {
				result.Content = "Error: " + result.Content
			}
			params.Messages = append(params.Messages, openai.ToolMessage(result.Content, turn.Reply.Calls[i].ID))
		}
	}
	return params
}

func openAICalls(reply Reply) openai.ChatCompletionMessageParamUnion {
	var message openai.ChatCompletionAssistantMessageParam
	if !isBlank(reply.Text) {
		message.Content.OfString = openai.String(reply.Text)
	}
	for _, call := range reply.Calls {
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.Args},
			},
		})
	}
	if reasoning := reasoningOf(reply.Opaque); len(reasoning) > 0 {
		message.SetExtraFields(reasoning)
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &message}
}

func reasoningOf(message json.RawMessage) map[string]any {
	var members map[string]json.RawMessage
	if json.Unmarshal(message, &members) != nil {
		return nil
	}
	reasoning := map[string]any{}
	for _, name := range reasoningFields {
		if value := members[name]; value != nil && string(value) != "null" {
			reasoning[name] = value
		}
	}
	return reasoning
}
