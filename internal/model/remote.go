package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// DefaultTimeout bounds one request, unless model_options.timeout is set.
const DefaultTimeout = 5 * time.Minute

const maxMessageBytes = 2000

// provider is what differs between the HTTP APIs.
type provider struct {
	name                     string
	keyVariable, urlVariable string
	defaultURL               string
	// ask sends one request.
	ask func(ctx context.Context, to endpoint, p prompt) (answer, error)
}

// answer is a reply as the provider gave it.
type answer struct {
	Reply
	// cut reports that a token limit ended the reply, and contextFull that this limit
	// was the size of the context.
	cut, contextFull bool
}

// endpoint is a model with its secrets resolved.
type endpoint struct {
	model, url, key string
	opts            manifest.ModelOptions
	client          httpClient
	deltas          *deltas
	concessions
}

// remote is a model behind an HTTP API.
type remote struct {
	provider provider
	name     string
	opts     manifest.ModelOptions
	env      Env
}

// Complete makes one attempt.
func (r *remote) Complete(ctx context.Context, req Request) (Reply, error) {
	reply, failure := r.complete(ctx, req)
	switch {
	case failure == nil:
		return reply, nil
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	}
	// Redacting comes first, so that the cut cannot leave half a key.
	message := r.env.Secrets.Redact(failure.Message)
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
	}
	failure.Message = r.provider.name + ": " + message
	return Reply{}, failure
}

func (r *remote) complete(ctx context.Context, req Request) (Reply, *Error) {
	to, err := r.resolve()
	if err != nil {
		return Reply{}, &Error{Message: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, to.opts.Timeout)
	defer cancel()
	to.deltas = &deltas{onDelta: req.OnDelta}
	to.noStream = req.OnDelta == nil || string(r.opts.Extra["stream"]) == "false"
	sent := wellFormed(req)
	got, failure := r.ask(ctx, to, sent)
	if failure != nil {
		return Reply{}, failure
	}

	const advice = "raise model_options.max_tokens, or the server's context size"
	reply := got.Reply
	switch {
	case got.cut && len(reply.Calls) > 0:
		// Half of a call's arguments can still be valid, and would then be acted on.
		return Reply{}, &Error{Message: "the token limit cut the reply inside a tool call: " + advice, TooLong: got.contextFull}
	case got.cut && isBlank(reply.Text):
		return Reply{}, &Error{Message: "the token limit came before any reply: " + advice, TooLong: got.contextFull}
	case got.cut:
		reply.Warning = "the token limit cut the reply: " + advice
	}
	reply.Warning = cmp.Or(cutWarning(sent, reply.Usage.InputTokens), reply.Warning)
	reply.Calls = withIDs(reply.Calls, req.Turns)
	to.deltas.finish(reply.Text)
	return reply, nil
}

// ask sends the prompt, and sends it again in another form if a refusal names one.
func (r *remote) ask(ctx context.Context, to endpoint, p prompt) (answer, *Error) {
	for {
		got, err := r.provider.ask(ctx, to, p)
		if err == nil {
			return got, nil
		}
		failure := classify(err, to.opts.Timeout)
		if !to.concede(failure) {
			return answer{}, failure
		}
		// A second stream would repeat the text that the first has shown.
		to.noStream = to.noStream || to.deltas.sent.Len() > 0
		if to.dropOpaque {
			p = p.withoutOpaque()
		}
	}
}

func (r *remote) resolve() (endpoint, error) {
	to := endpoint{model: r.name, opts: r.opts}
	to.client = httpClient{transport: cmp.Or(r.env.Transport, http.DefaultTransport), extra: r.opts.Extra}
	// The manifest has settled the API, so a refusal that names the other is final.
	to.useResponses = r.opts.API != ""
	// A manifest that says what to cache has the last word, since marks are few.
	to.noCacheMarks = r.opts.Extra["cache_control"] != nil
	to.opts.Timeout = cmp.Or(r.opts.Timeout, DefaultTimeout)
	written, err := r.env.Secrets.Expand(r.opts.BaseURL)
	if err != nil {
		return to, err
	}
	// The default address is no secret, so it is read without being redacted from then on.
	to.url = strings.TrimSpace(cmp.Or(written, os.Getenv(r.provider.urlVariable), r.provider.defaultURL))
	if u, err := url.Parse(to.url); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return to, fmt.Errorf("model_options.base_url or %s is not an http or https URL", r.provider.urlVariable)
	}

	to.key, err = r.env.Secrets.Expand(cmp.Or(r.opts.APIKey, "${"+r.provider.keyVariable+"}"))
	to.key = strings.TrimSpace(to.key)
	// A server of one's own often needs no key.
	if err != nil && (r.opts.APIKey != "" || to.url == r.provider.defaultURL) {
		return to, fmt.Errorf("%w: set it in the environment of the host", err)
	}
	if strings.ContainsFunc(to.key, unicode.IsControl) {
		return to, errors.New("the API key has a line break or a control character in it: correct its variable")
	}
	to.client.headers, err = r.resolveHeaders()
	return to, err
}

func (r *remote) resolveHeaders() (http.Header, error) {
	headers := http.Header{}
	for name, written := range r.opts.Headers {
		value, err := r.env.Secrets.Expand(written)
		if err != nil {
			return nil, fmt.Errorf("%w: set it in the environment of the host", err)
		}
		value = strings.TrimSpace(value)
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("model_options.headers.%s has a line break or a control character in it: correct its variable", name)
		}
		headers.Set(name, value)
	}
	return headers, nil
}
