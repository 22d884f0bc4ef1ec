package manifest

import (
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

// This file has the keys of Promptise Foundry 1.10's manifests that ours lack.

// theirKey says what to do about one of those keys.
type theirKey struct {
	advice string
	// harmless reports a value that can be ignored, with a warning. An empty one always can.
	// Any other is an error: the agent would lose a guard or an ability that its author counts on.
	harmless func(node) bool
}

func always(node) bool { return true }

func when(values ...string) func(node) bool {
	return func(n node) bool { return !n.IsMapping() && !n.IsList() && slices.Contains(values, n.Text()) }
}

// unlessEnabled is for their sections that do nothing without `enabled: true`.
func unlessEnabled(n node) bool {
	return n.IsMapping() && !slices.ContainsFunc(n.Entries(), func(e strictyaml.Entry) bool { return e.Key == "enabled" && e.Value.Bool(false) })
}

const (
	useMemoryServer = "Use context.compaction, or add a memory server under servers."
	useNotify       = "Use notify, which posts the agent's events to a URL."
	useWebhook      = "Have the program that notices the change call a webhook trigger, or poll with a cron trigger."
	useTopic        = "Use a message trigger with a topic."
	useHeaders      = `Give the credential in headers, as in {Authorization: "Bearer ${KEY}"}.`
	useDailyCaps    = "Bound the spending with budget.max_runs_per_day, or with a tool's max_per_day and max_total_per_day."
	resumesItself   = "A process carries on by itself after a crash."
)

// theirKeys is by section. A name that ends in "*" is a prefix.
var theirKeys = map[string]map[string]theirKey{
	"": {
		"agent_pattern":  {"There is one loop, in which the model calls tools until it replies. Describe another way of working in instructions.", when("react")},
		"entrypoint":     {"Promptise does not read it either.", always},
		"execution_mode": {"An agent cannot change its own manifest. Edit the file, and deploy it again.", when("strict")},
		"open_mode":      {"An agent cannot change its own manifest.", always},
		"health":         {"Use max_consecutive_failures and budget to stop an agent that is stuck.", unlessEnabled},
		"hooks":          {advice: "Use a tool's approval to stop a call, and notify to hear of events."},
		"identity":       {advice: "Give each server its credential in headers."},
		"memory":         {advice: useMemoryServer},
		"mission":        {"State the goal in instructions, and wake the agent with a cron trigger.", unlessEnabled},
		"secrets":        {`Write "${NAME}" where a secret is needed. It comes from the host's environment.`, unlessEnabled},
	},
	"config": {
		"concurrency":         {"A process has one run at a time. For more, give a webhook trigger a thread: threads run side by side.", always},
		"heartbeat_interval":  {"The host watches its own workers.", always},
		"idle_timeout":        {"An idle process needs no suspending.", always},
		"restart_policy":      {resumesItself, always},
		"restart_backoff":     {resumesItself, always},
		"max_restarts":        {resumesItself, always},
		"drain_timeout":       {"A run in flight carries on when the host is back.", always},
		"inbox":               {"Every process has an inbox: write to it with `unstitch send`.", always},
		"observe":             {"The journal has every step, and the host serves /metrics.", always},
		"cache":               {"Replies are not cached. Prompts are, by the provider.", always},
		"optimize_tools":      {"The model is offered every tool that is not hidden.", always},
		"adaptive":            {"Nothing is learnt from past failures but what the conversation holds.", always},
		"max_lifetime":        {"End the process with `unstitch stop`.", when("0", "0.0")},
		"max_invocation_time": {"Bound a run with budget.max_llm_turns_per_run and model_options.timeout.", when("0", "0.0")},
		"approval":            {advice: "Set approval on each tool, under its server's or plugin's tools."},
		"guardrails":          {"Prompts are not scanned. Guard the tools instead, with approval, hold and max_per_day.", when("false")},
		"trigger_delivery":    {advice: "Accepted events are never dropped. Run a failed one again with `unstitch retry`."},
		"extra_tools":         {advice: "Serve the tools over MCP, or write one with `unstitch plugin new --lang python`."},
	},
	"context": {
		"memory_*":                   {advice: useMemoryServer},
		"initial_state":              {advice: "Move its keys to world."},
		"file_mounts":                {advice: "Use workspace, with the plugin builtin:files."},
		"env_prefix":                 {"The agent is shown no environment variable. Put settings in world.", always},
		"conversation_clear_on_stop": {"Use journal.recover_on_start: false, which clears the state too.", when("false")},
	},
	"budget": {
		"enabled":                {"The limits always apply.", always},
		"on_exceeded":            {"A run that passes a limit fails, and max_consecutive_failures suspends the process.", always},
		"inject_remaining":       {"The model is not told what is left.", always},
		"warning_threshold":      {"Nothing warns before a limit is reached.", always},
		"daily_reset_hour_utc":   {"Days begin at midnight UTC.", always},
		"max_cost_*":             {advice: useDailyCaps},
		"tool_costs":             {advice: useDailyCaps},
		"max_tool_calls_per_day": {advice: "Set max_per_day on each tool."},
		"escalation":             {advice: useNotify},
	},
	"triggers": {
		"watch_*":                {advice: useWebhook},
		"event_type":             {advice: useTopic},
		"event_source":           {advice: useTopic},
		"custom_config":          {advice: "Triggers are webhook, cron or message. Any program can send an event through the API."},
		"filter_expression":      {advice: "Use match, as in match: {status: failed}."},
		"allowed_sources":        {advice: "Use hmac_secret, or filter addresses in a proxy."},
		"signature_header":       {advice: "Each signature_scheme has its own header."},
		"signature_tolerance":    {"A signature with a time is good for 300 seconds.", when("300")},
		"webhook_max_body_bytes": {"A body may hold 1 MiB.", when("1048576")},
		"trusted":                {"A payload is always marked as untrusted data.", always},
	},
	"servers": {
		"transport":            {"Only stdio and Streamable HTTP are spoken, and type chooses between them.", when("http", "streamable-http", "stdio")},
		"keep_alive":           {"A server keeps running between calls.", always},
		"auth":                 {advice: useHeaders},
		"audience":             {advice: useHeaders},
		"bearer_token":         {advice: useHeaders},
		"api_key":              {advice: `Give it in headers, as in {X-Api-Key: "${KEY}"}.`},
		"forward_caller_token": {useHeaders, when("false")},
	},
}

// Their values of keys that we do have, with the advice for each.
var (
	theirTriggerTypes = map[string]string{"file_watch": useWebhook, "event": useTopic}
	theirSchemes      = map[string]string{"telegram": "Use generic, github, stripe, slack or standard."}
	theirServerTypes  = map[string]string{"sse": "Use type: http, with the server's Streamable HTTP address. That usually ends in /mcp."}
	theirLevels       = map[string]string{"none": "Rewinds need the journal. Use checkpoint, and bound it with journal.retention."}
)

// refuseTheirValue fails with the advice for a value, if it has any.
func refuseTheirValue(n node, advice map[string]string) {
	if hint, theirs := advice[n.Text()]; theirs {
		n.Fail("is %s, which Promptise Foundry has and Unstitch does not", n.Text()).Hint("%s", hint)
	}
}

// explainTheirKey reports an unknown key of the mapping at a path, if the key is one of theirs.
func explainTheirKey(path string, e strictyaml.Entry) (explained bool) {
	key, theirs := findTheirKey(sectionOf(path), e.Key)
	switch {
	case !theirs:
		return false
	case isEmpty(e.Value), key.harmless != nil && key.harmless(e.Value):
		e.Value.Warn("is a key of Promptise Foundry, and is ignored. %s", key.advice)
	default:
		e.Value.Fail("is a key of Promptise Foundry that Unstitch does not have").Hint("%s", key.advice)
	}
	return true
}

func sectionOf(path string) string {
	name, isServer := strings.CutPrefix(path, "servers.")
	if isServer && !strings.Contains(name, ".") {
		return "servers"
	}
	if strings.HasPrefix(path, "triggers[") && strings.HasSuffix(path, "]") {
		return "triggers"
	}
	return path
}

func findTheirKey(section, name string) (theirKey, bool) {
	for pattern, key := range theirKeys[section] {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		if name == pattern || isPrefix && strings.HasPrefix(name, prefix) {
			return key, true
		}
	}
	if section == "config" {
		// It may hold their top level's keys too.
		return findTheirKey("", name)
	}
	return theirKey{}, false
}

func isEmpty(n node) bool {
	return !n.IsSet() || n.IsMapping() && len(n.Entries()) == 0 || n.IsList() && len(n.List()) == 0
}

// readTheirConfig reads their section `config`, and returns the one setting of it that we
// share, unless the top level has that.
func readTheirConfig(top strictyaml.Fields) (maxFailures node) {
	const shared = "max_consecutive_failures"
	maxFailures = top.Get(shared)
	for _, e := range top.Get("config").Entries() {
		switch {
		case e.Key == shared && maxFailures.IsSet():
			e.Value.Fail("is set at the top level too").Hint("Keep that one.")
		case e.Key == shared:
			maxFailures = e.Value
		case slices.Contains([]string{"model", "instructions", "servers", "triggers", "journal", "context", "budget"}, e.Key):
			e.Value.Fail("is read there by Promptise Foundry, but not by Unstitch").Hint("Move it to the top level.")
		case !explainTheirKey("config", e):
			e.Value.Fail("is not a setting").Hint("config is read only for manifests from Promptise Foundry. A plugin's config goes under the plugin.")
		}
	}
	return maxFailures
}
