package model

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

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
	// reason is why the reply ended, in the provider's word.
	reason string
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
	ctx, to.client.timeouts = startTimeouts(ctx, cmp.Or(r.opts.Timeout, DefaultTimeout))
	defer to.client.timeouts.stop()
	sent := wellFormed(req)
	to.deltas = &deltas{onDelta: req.OnDelta}
	to.concessions = concessions{
		// The manifest has settled the API, so a refusal that names the other is final.
		useResponses: r.opts.API != "",
		noStream:     req.OnDelta == nil || string(r.opts.Extra["stream"]) == "false",
		// A manifest that says what to cache has the last word, since marks are few.
		noCacheMarks: r.opts.Extra["cache_control"] != nil,
		// These would change nothing.
		otherLimitName: r.opts.MaxTokens == 0,
		relayTools:     len(req.Tools) <= MaxTools,
		noResultImages: !sent.hasResultImages(),
	}
	got, failure := r.ask(ctx, to, sent)
	if failure != nil {
		if to.key == "" && strings.HasPrefix(failure.Message, "401 ") {
			failure.Message += ` (no key was sent: set model_options.api_key to "${NAME}")`
		}
		return Reply{}, failure
	}
	reply, failure := got.finish()
	if failure != nil {
		return Reply{}, failure
	}
	reply.Warning = cmp.Or(cutWarning(sent, reply.Usage.InputTokens), reply.Warning)
	reply.Calls = withIDs(reply.Calls, req.Turns)
	to.deltas.finish(reply.Text)
	return reply, nil
}

// ask sends the prompt, and sends it again in another form if a refusal names one.
func (r *remote) ask(ctx context.Context, to endpoint, p prompt) (answer, *Error) {
	for {
		offered := newOffer(p.tools, to.relayTools)
		got, err := r.provider.ask(ctx, to, offered.apply(p))
		if err == nil {
			for i, call := range got.Calls {
				got.Calls[i] = offered.ownCall(call)
			}
			return got, nil
		}
		if timedOut, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
			return answer{}, timedOut
		}
		failure := classify(err)
		if !to.concede(failure) {
			return answer{}, failure
		}
		// A second stream would repeat the text that the first has shown.
		to.noStream = to.noStream || to.deltas.sent.Len() > 0
		to.deltas.thinking = thinkingFilter{}
		if to.dropOpaque {
			p = p.withoutOpaque()
		}
		if to.noResultImages {
			p = p.withoutResultImages()
		}
	}
}
