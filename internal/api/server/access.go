package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// FindToken returns the token with a value. It compares digests, and all of them, so that
// the time it takes tells nothing of a token or its length.
func FindToken(tokens []api.Token, value string) (found api.Token, known bool) {
	given := sha256.Sum256([]byte(value))
	for _, token := range tokens {
		want := sha256.Sum256([]byte(token.Value))
		if subtle.ConstantTimeCompare(given[:], want[:]) == 1 && !known && value != "" {
			found, known = token, true
		}
	}
	return found, known
}

// Permit returns the error that the API would give a token for its role, or nil. The path is
// that of a route under a process, such as "/effects/{id}/resolve". A POST is taken to be no
// dry run.
func Permit(token api.Token, method, path string) error {
	for _, rt := range routes {
		if rt.method == method && rt.path == process+path {
			rt.dryRun = false
			return rt.permit(token)
		}
	}
	return fault.New(fault.Internal, "there is no route %s %s", method, path)
}

// permit returns the error for a token whose role may not use the route, or nil.
func (rt route) permit(token api.Token) error {
	looks := (rt.method == http.MethodGet || rt.dryRun) && token.Role != api.Sender
	if rt.public || looks || token.Role == rt.role {
		return nil
	}
	return mayChange(token)
}

// mayChange returns the error for a token that does not have every right, or nil.
func mayChange(t api.Token) error {
	switch t.Role {
	case "":
		return nil
	case api.Sender:
		return fault.New(fault.WriteDenied, "this token has the role send").WithHint("It may send messages, and wait for their replies. Use a full token for the rest.")
	case api.Approver:
		return fault.New(fault.WriteDenied, "this token has the role approve").WithHint("It may look, and decide on calls that wait or are held. Use a full token for the rest.")
	}
	return fault.New(fault.WriteDenied, "this token is read-only").WithHint("It may look, and ask for a dry run. Use a full token to change things.")
}

func (c *call) consoleLink(struct{}) (api.LinkReply, error) {
	if c.ConsoleLink == nil {
		return api.LinkReply{}, fault.New(fault.InvalidState, "this host serves no console").WithHint("Start one that does with: unstitch start")
	}
	return api.LinkReply{URL: c.ConsoleLink(c.token)}, nil
}

// inScope returns the error for a token that is for other agents than a request is about, or nil.
func (rt route) inScope(token api.Token, name string) error {
	if len(token.Agents) == 0 || rt.public || rt.anyScope {
		return nil
	}
	if name == "" || rt.hostWide {
		return errOutOfScope(token)
	}
	return CheckScope(token, name)
}

// CheckScope returns the error for a token that is not for a process, or nil. It is the same
// whether or not the process exists.
func CheckScope(token api.Token, name string) error {
	if token.Covers(name) {
		return nil
	}
	return errOutOfScope(token)
}

// CheckReach is CheckScope for each agent that an operation would change.
func CheckReach(ctx context.Context, h *host.Host, token api.Token, name string, req wire.Request) error {
	if len(token.Agents) == 0 {
		return nil
	}
	// Only the plan says whom a cascade reaches, and that may change until it is applied.
	if req.Cascade {
		return errOutOfScope(token)
	}
	// A request that cannot be planned is refused when it is made.
	plan, _ := h.Plan(ctx, name, req)
	for _, other := range plan.Cascade {
		if !token.Covers(other.Name) {
			return errOutOfScope(token)
		}
	}
	return nil
}

func errOutOfScope(token api.Token) error {
	return fault.New(fault.WriteDenied, "this token is only for %s", strings.Join(token.Agents, ", ")).WithHint("Use a token that is for all agents.")
}
