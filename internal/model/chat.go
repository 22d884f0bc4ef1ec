package model

import (
	"context"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

func askChat(ctx context.Context, to endpoint, p prompt) (answer, error) {
	service := openai.NewChatCompletionService(openAIOptions(to)...)
	var resp *http.Response
	if _, err := service.New(ctx, chatParams(to, p), option.WithResponseBodyInto(&resp)); err != nil {
		return answer{}, err
	}
	return receive(resp, &chatReader{model: to.model, deltas: to.deltas}, to.client.timeouts)
}

func chatParams(to endpoint, p prompt) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: to.model, ReasoningEffort: openai.ReasoningEffort(to.opts.ReasoningEffort)}
	// OpenAI's newer models refuse max_tokens, and some other servers ignore its successor.
	newName := openAIModelName.MatchString(to.model) != to.otherLimitName
	if limit := to.opts.MaxTokens; limit > 0 && newName {
		params.MaxCompletionTokens = openai.Int(limit)
	} else if limit > 0 {
		params.MaxTokens = openai.Int(limit)
	}
	if !to.noStream {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	if to.opts.Temperature != nil {
		params.Temperature = openai.Float(*to.opts.Temperature)
	}
	for _, tool := range p.tools {
		function := openai.FunctionDefinitionParam{Name: tool.Name, Parameters: tool.parameters()}
		function.Description = openai.String(tool.Description)
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}

	if p.instructions != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(p.instructions))
	}
	for n, s := range p.steps {
		if s.role == roleUser {
			params.Messages = append(params.Messages, chatUserMessage(s))
			continue
		}
		if n < p.history && openAIModelName.MatchString(to.model) {
			s.calls = replaceIDs(s.calls, tooLongForOpenAI)
		}
		params.Messages = append(params.Messages, chatAssistantMessage(to, s))
		for i, result := range s.results {
			params.Messages = append(params.Messages, openai.ToolMessage(result.labelled(), s.calls[i].ID))
		}
		if shown := s.resultImages(); len(shown.images) > 0 {
			params.Messages = append(params.Messages, chatUserMessage(shown))
		}
	}
	return params
}

func chatUserMessage(s step) openai.ChatCompletionMessageParamUnion {
	if len(s.images) == 0 {
		return openai.UserMessage(s.text)
	}
	var parts []openai.ChatCompletionContentPartUnionParam
	for _, image := range s.images {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: image.dataURL()}))
	}
	return openai.UserMessage(append(parts, openai.TextContentPart(s.text)))
}

func chatAssistantMessage(to endpoint, s step) openai.ChatCompletionMessageParamUnion {
	kept := readChatOpaque(s, to.model)
	if to.fillReasoning && stringOf(kept.ReasoningContent) == "" {
		kept.ReasoningContent = encode(" ")
	}
	if !s.rewritten {
		s.text = kept.InlineThinking + s.text
	}
	var message openai.ChatCompletionAssistantMessageParam
	fields := kept.fields()
	switch {
	case len(kept.Thinking) > 0 && s.text != "":
		fields["content"] = append(kept.Thinking, encode(map[string]string{"type": "text", "text": s.text}))
	case len(kept.Thinking) > 0:
		fields["content"] = kept.Thinking
	case s.text != "":
		message.Content.OfString = openai.String(s.text)
	}
	message.SetExtraFields(fields)
	for i, call := range s.calls {
		sent := &openai.ChatCompletionMessageFunctionToolCallParam{
			ID:       call.ID,
			Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.Args},
		}
		if extra := kept.CallExtras[i]; !isNull(extra) {
			sent.SetExtraFields(map[string]any{"extra_content": extra})
		}
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: sent})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &message}
}
