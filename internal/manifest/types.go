// Package manifest owns the *.agent file: its types, how it is read, and what
// makes one valid. Of our packages it imports fault, record, secret and template.
package manifest

import (
	"encoding/json"
	"time"
)

// Manifest is a checked *.agent file with its defaults filled in and its paths
// made absolute. The journal stores it as JSON, so the tags are a stored
// format. It holds secrets only as ${VAR} references.
type Manifest struct {
	// Path is the file that the manifest was read from.
	Path         string                     `json:"path,omitempty"`
	Name         string                     `json:"name"`
	Model        string                     `json:"model,omitempty"`
	ModelOptions ModelOptions               `json:"model_options,omitzero"`
	Instructions string                     `json:"instructions,omitempty"`
	World        map[string]json.RawMessage `json:"world,omitempty"`
	Context      Context                    `json:"context"`
	Journal      Journal                    `json:"journal"`
	Triggers     []Trigger                  `json:"triggers,omitempty"`
	Workspace    *Workspace                 `json:"workspace,omitempty"`
	Plugins      []Plugin                   `json:"plugins,omitempty"`
	Servers      []Server                   `json:"servers,omitempty"`
	Databases    []Database                 `json:"databases,omitempty"`
	// Client is set for a program that has registered itself, and has no file.
	Client *Client  `json:"client,omitempty"`
	Shell  *Shell   `json:"shell,omitempty"`
	Budget Budget   `json:"budget"`
	Notify []Notify `json:"notify,omitempty"`
	// MaxConsecutiveFailures is how many runs in a row may fail before the
	// process suspends itself. Zero means never.
	MaxConsecutiveFailures int `json:"max_consecutive_failures"`
}

// ModelOptions tunes the model's client.
type ModelOptions struct {
	BaseURL     string        `json:"base_url,omitempty"`
	APIKey      string        `json:"api_key,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	MaxTokens   int64         `json:"max_tokens,omitempty"`
	Temperature *float64      `json:"temperature,omitempty"`
	// API is APIChat or APIResponses. When it is empty, the model's name decides.
	API             string `json:"api,omitempty"`
	ReasoningEffort string `json:"reasoning_effort,omitempty"`
	// Headers are added to each request, and may hold secrets.
	Headers map[string]string `json:"headers,omitempty"`
	// Extra is merged into each request's body.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
	// ContextTokens is zero when the model's size is learnt from its first refusal.
	ContextTokens int64 `json:"context_tokens,omitempty"`
	// RetryFor is how long a run waits for a provider that is down. Zero means the
	// default, so `retry_for: 0` is stored as one nanosecond.
	RetryFor time.Duration `json:"retry_for,omitempty"`
}

// Context says what the agent remembers and may write.
type Context struct {
	StateTool bool `json:"state_tool"`
	// WritableKeys is empty when every key is writable.
	WritableKeys []string `json:"writable_keys,omitempty"`
	// ConversationMaxMessages is zero when the prompt has no window.
	ConversationMaxMessages int  `json:"conversation_max_messages"`
	ConversationHistory     bool `json:"conversation_history"`
	// ToolHistory keeps the calls and results of earlier runs in the prompt.
	ToolHistory bool `json:"tool_history,omitempty"`
	// Compaction summarises the turns that no longer fit.
	Compaction bool `json:"compaction,omitempty"`
	// InstructionFiles are paths in the workspace, whose text follows the instructions.
	InstructionFiles []string `json:"instruction_files,omitempty"`
}

// Journal says how much history is kept.
type Journal struct {
	// Level is "full" or "checkpoint".
	Level          string    `json:"level"`
	RecoverOnStart bool      `json:"recover_on_start"`
	Retention      Retention `json:"retention,omitzero"`
}

// Retention bounds the history. A run is pruned once it is past every bound
// that is set.
type Retention struct {
	MaxAge  time.Duration `json:"max_age,omitempty"`
	MaxRuns int           `json:"max_runs,omitempty"`
}

// Trigger is a way for events to arrive.
type Trigger struct {
	// Type is "webhook", "cron" or "message".
	Type string `json:"type"`
	// ID is unique in the manifest, and stays the same when triggers are reordered.
	ID              string                     `json:"id"`
	WebhookPath     string                     `json:"webhook_path,omitempty"`
	WebhookHost     string                     `json:"webhook_host,omitempty"`
	WebhookPort     int                        `json:"webhook_port,omitempty"`
	HMACSecret      string                     `json:"hmac_secret,omitempty"`
	SignatureScheme string                     `json:"signature_scheme,omitempty"`
	Events          []string                   `json:"events,omitempty"`
	Match           map[string]json.RawMessage `json:"match,omitempty"`
	// AnyUser opens a webhook that has no secret, on loopback, to the machine's other users.
	AnyUser bool `json:"any_user,omitempty"`
	// EventID is the template of the id by which a webhook's repeat is known.
	EventID string `json:"event_id,omitempty"`
	// Thread is the template of the key of the thread that a webhook's event goes to.
	Thread         string `json:"thread,omitempty"`
	CronExpression string `json:"cron_expression,omitempty"`
	CronTimezone   string `json:"cron_timezone,omitempty"`
	Topic          string `json:"topic,omitempty"`
}

// Workspace is the directory that tools may be granted.
type Workspace struct {
	Path    string   `json:"path"`
	Protect []string `json:"protect,omitempty"`
	// PerThread is the rest of the path, with {{thread}} in it, if each thread has its own.
	PerThread string `json:"per_thread,omitempty"`
	// Within is set once that has been filled in: it is the Path that all of them lie in.
	Within string `json:"-"`
}

// Access is a grant's level.
type Access string

// The levels of a grant.
const (
	None  Access = ""
	Read  Access = "read"
	Write Access = "write"
)

// Plugin is one module with its grants.
type Plugin struct {
	// Name is unique in the manifest, and scopes the plugin's variables. It
	// defaults to the file's name without ".wasm", or the built-in's name.
	Name string `json:"name"`
	// Wasm is an absolute path, or "builtin:" and a name.
	Wasm    string            `json:"wasm"`
	SHA256  string            `json:"sha256,omitempty"`
	Config  map[string]string `json:"config,omitempty"`
	State   Access            `json:"state,omitempty"`
	Files   Access            `json:"files,omitempty"`
	HTTP    []Grant           `json:"http,omitempty"`
	Command bool              `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	// Mounts holds the directories that a command can read, by the path at which it sees each.
	Mounts map[string]string `json:"mounts,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// ExitCodes are those with which a command succeeds, besides zero.
	ExitCodes []int `json:"exit_codes,omitempty"`
	// Databases names those of the manifest that it may use.
	Databases []string `json:"databases,omitempty"`
	// Topics are those the plugin may publish to; "*" means any, and is the
	// default for builtin:messages alone.
	Topics []string        `json:"topics,omitempty"`
	Limits Limits          `json:"limits"`
	Tools  map[string]Tool `json:"tools,omitempty"`
}

// Limits bounds one call.
type Limits struct {
	Timeout time.Duration `json:"timeout"`
	// Memory is in bytes.
	Memory int64 `json:"memory"`
}

// Grant lets a plugin reach the URLs under a prefix.
type Grant struct {
	URL string `json:"url"`
	// Methods is empty when every method is allowed.
	Methods []string `json:"methods,omitempty"`
	// Headers and Query are added by the host, and may hold secrets.
	Headers map[string]string `json:"headers,omitempty"`
	Query   map[string]string `json:"query,omitempty"`
	// Idempotent is how long the service honours Idempotency-Key.
	Idempotent time.Duration `json:"idempotent,omitempty"`
	// ReadOnly holds patterns such as "POST /v1/search".
	ReadOnly []string `json:"read_only,omitempty"`
	// Effects is "all" when GET and HEAD change things too.
	Effects string `json:"effects,omitempty"`
}

// Tool adjusts a tool, or declares one.
type Tool struct {
	Description string                     `json:"description,omitempty"`
	InputSchema json.RawMessage            `json:"input_schema,omitempty"`
	Export      string                     `json:"export,omitempty"`
	Hidden      *bool                      `json:"hidden,omitempty"`
	Args        []string                   `json:"args,omitempty"`
	Request     *Request                   `json:"request,omitempty"`
	Success     map[string]json.RawMessage `json:"success,omitempty"`
	Approval    *Approval                  `json:"approval,omitempty"`
	OncePer     string                     `json:"once_per,omitempty"`
	MaxPerDay   int                        `json:"max_per_day,omitempty"`
	Compensate  *OtherCall                 `json:"compensate,omitempty"`
	// Before is a read-only call that is made first, and whose result the reverse can use.
	Before *OtherCall `json:"before,omitempty"`
	// Require holds the templates of the values that a call needs, by their paths, such as
	// before.body.customer.
	Require map[string]json.RawMessage `json:"require,omitempty"`
	Alarm   *Alarm                     `json:"alarm,omitempty"`
	// Hold is how long a call is delayed.
	Hold time.Duration `json:"hold,omitempty"`
	// MaxTotalPerDay bounds the sums of arguments. Its keys are paths into them.
	MaxTotalPerDay map[string]json.Number `json:"max_total_per_day,omitempty"`
}

// Request is the template of a tool declared on builtin:http.
type Request struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    json.RawMessage   `json:"json,omitempty"`
	Form    map[string]string `json:"form,omitempty"`
}

// Approval makes a call wait for a person.
type Approval struct {
	// Above is empty when every call waits. Its keys are paths into the arguments.
	Above   map[string]json.Number `json:"above,omitempty"`
	Timeout time.Duration          `json:"timeout"`
}

// Alarm makes a tool's calls wait for a person once there have been more than Calls within Per.
type Alarm struct {
	Calls int           `json:"calls"`
	Per   time.Duration `json:"per"`
}

// OtherCall is the template of a call to another tool of the same plugin.
type OtherCall struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args,omitempty"`
	// Partial gives a reverse only those of Args that the call itself was given.
	Partial bool `json:"partial,omitempty"`
}

// Budget bounds runs. Zero means no bound, except for MaxIrreversiblePerRun,
// where nil does.
type Budget struct {
	MaxLLMTurnsPerRun     int  `json:"max_llm_turns_per_run"`
	MaxToolCallsPerRun    int  `json:"max_tool_calls_per_run"`
	MaxIrreversiblePerRun *int `json:"max_irreversible_per_run,omitempty"`
	MaxRunsPerDay         int  `json:"max_runs_per_day,omitempty"`
	MaxTokensPerDay       int  `json:"max_tokens_per_day,omitempty"`
}

// Notify is a webhook that hears of the process's events.
type Notify struct {
	URL string `json:"url"`
	// Events is empty for all but run.completed. "effect.*" means every event of that family.
	Events []string `json:"events,omitempty"`
	Secret string   `json:"secret,omitempty"`
}
