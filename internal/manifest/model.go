package manifest

import (
	"encoding/json"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// The values of model_options.api.
const (
	APIChat      = "chat"
	APIResponses = "responses"
)

const maxInstructionFiles = 16

// promptKeys are the parts of a request's body that only the host may write. The last
// three would keep the conversation at the provider, where a rewind cannot reach it.
var promptKeys = []string{"model", "messages", "input", "system", "instructions", "tools", "previous_response_id", "conversation", "background"}

// transportHeaders describe how a request and its answer travel.
var transportHeaders = []string{"host", "connection", "content-length", "content-encoding", "transfer-encoding", "accept-encoding"}

func readModelOptions(n node, model string) ModelOptions {
	f := n.Fields("base_url", "api_key", "timeout", "max_tokens", "temperature",
		"api", "reasoning_effort", "headers", "extra", "context_tokens", "retry_for")
	opts := ModelOptions{
		BaseURL:         readEndpoint(f.Get("base_url")),
		APIKey:          readSecret(f.Get("api_key")),
		Timeout:         f.Get("timeout").Duration(0),
		MaxTokens:       int64(f.Get("max_tokens").Int(0, 1, maxCount)),
		API:             f.Get("api").OneOf("", APIChat, APIResponses),
		ReasoningEffort: f.Get("reasoning_effort").OneOf("", "none", "minimal", "low", "medium", "high", "xhigh", "max"),
		Headers:         readAdded(f.Get("headers")),
		Extra:           readExtra(f.Get("extra")),
		ContextTokens:   int64(f.Get("context_tokens").Int(0, 1, maxCount)),
		RetryFor:        readRetryFor(f.Get("retry_for")),
	}
	checkModelHeaders(f.Get("headers"))
	if t := f.Get("temperature"); t.IsSet() {
		opts.Temperature = new(t.Float(0, 2))
	}
	if opts.API != "" && strings.HasPrefix(model, "anthropic:") {
		f.Get("api").Fail("is only for openai: models").Hint("Remove it: anthropic: models have one API.")
	}
	if opts.ReasoningEffort == "minimal" && strings.HasPrefix(model, "anthropic:") {
		f.Get("reasoning_effort").Fail("cannot be minimal for anthropic: models").Hint("Write low, or none to turn thinking off.")
	}
	return opts
}

func checkModelHeaders(n node) {
	checkHeaders(n)
	for _, e := range n.Entries() {
		if slices.Contains(transportHeaders, strings.ToLower(e.Key)) {
			e.Value.Fail("is set by the HTTP client").Hint("Remove it. The server's address is model_options.base_url.")
		}
	}
}

func readExtra(n node) map[string]json.RawMessage {
	for _, e := range n.Entries() {
		if slices.Contains(promptKeys, e.Key) {
			e.Value.Fail("would replace the prompt that the host builds").Hint("Remove it. extra is for settings such as top_p.")
		}
		if e.Key == "stream" && string(e.Value.JSON()) != "false" {
			e.Value.Fail("can only be false").Hint("Remove it: replies are streamed unless it is false.")
		}
		if len(secret.Refs(string(e.Value.JSON()))) > 0 {
			e.Value.Warn("holds ${…}, which is not resolved here: put secrets in model_options.headers")
		}
	}
	return readValues(n)
}

func readRetryFor(n node) time.Duration {
	written, err := time.ParseDuration(n.Text())
	if err == nil && written == 0 {
		return time.Nanosecond
	}
	return n.Duration(0)
}

func readContext(n node, hasWorkspace bool) Context {
	f := n.Fields("state_tool", "writable_keys", "conversation_max_messages", "conversation_history",
		"tool_history", "compaction", "instruction_files")
	return Context{
		StateTool:               f.Get("state_tool").Bool(false),
		WritableKeys:            f.Get("writable_keys").Texts(),
		ConversationMaxMessages: f.Get("conversation_max_messages").Int(defaultWindow, 0, maxCount),
		ConversationHistory:     f.Get("conversation_history").Bool(true),
		ToolHistory:             f.Get("tool_history").Bool(true),
		Compaction:              f.Get("compaction").Bool(false),
		InstructionFiles:        readInstructionFiles(f.Get("instruction_files"), hasWorkspace),
	}
}

func readInstructionFiles(n node, hasWorkspace bool) []string {
	items := n.OneOrMore()
	switch {
	case len(items) > maxInstructionFiles:
		n.Fail("lists %d files, and the limit is %d", len(items), maxInstructionFiles).Hint("Join some of them.")
	case len(items) > 0 && !hasWorkspace:
		n.Fail("are read from the workspace, and there is none").Hint("Add one, as in `workspace: ./work`.")
	}
	var paths []string
	for _, item := range items {
		path := strings.TrimPrefix(item.Text(), "./")
		switch {
		case !fs.ValidPath(path), path == ".", strings.ContainsAny(path, "\\\x00"):
			item.Fail("is not a file inside the workspace: %s", strictyaml.Quote(item.Text())).
				Hint(`Write a path relative to the workspace, as in AGENTS.md or docs/rules.md.`)
		case slices.Contains(paths, path):
			item.Fail("is listed twice: %s", strictyaml.Quote(path)).Hint("Keep one of them.")
		}
		paths = append(paths, path)
	}
	return paths
}
