package model

import (
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// Env is what a model needs from the host.
type Env struct {
	// Secrets resolves keys. Nil means the environment.
	Secrets *secret.Store
	// Transport carries the requests. Nil means http.DefaultTransport.
	Transport http.RoundTripper
	// Script is the content of a scripted model's file.
	Script []byte
}

// New returns the model that a manifest names. It does no I/O, and resolves keys
// only when the model is asked.
//
// Complete makes one attempt. It fails with the context's error if that ended
// it, and otherwise with an *Error whose message holds no secret.
func New(spec string, opts manifest.ModelOptions, env Env) (Model, error) {
	if env.Secrets == nil {
		env.Secrets = secret.NewStore(nil)
	}
	provider, name, _ := strings.Cut(spec, ":")
	switch {
	case spec == "":
		return nil, fault.New(fault.MissingField, "the manifest names no model").
			WithHint("Add one, as in `model: openai:gpt-6-luna`.")
	case provider == "scripted":
		return parseScript(env.Script, name)
	case provider == "openai" && name != "":
		return &remote{provider: openAIProvider, name: name, opts: opts, env: env}, nil
	case provider == "anthropic" && name != "":
		return &remote{provider: anthropicProvider, name: name, opts: opts, env: env}, nil
	}
	return nil, fault.New(fault.InvalidField, "%q is not a model", spec).
		WithHint("Write openai:<model>, anthropic:<model> or scripted:<file>.")
}

// CheckScript reports the first mistake in a scripted model's file, with its line.
func CheckScript(script []byte) error {
	_, err := parseScript(script, "")
	return err
}
