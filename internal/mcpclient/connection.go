package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// lastVersionWithHandshake is tried first. Later versions open with a request that some
// older servers ignore, and others crash on.
const lastVersionWithHandshake = "2025-11-25"

// address says how to reach a server, with its secrets filled in.
type address struct {
	url, command, dir string
	args              []string
	headers, env      map[string]string
}

func addressOf(spec manifest.Server, secrets *secret.Store) (address, error) {
	var missing error
	expand := func(text string) string {
		expanded, err := secrets.Expand(text)
		missing = cmp.Or(missing, err)
		return expanded
	}
	a := address{url: expand(spec.URL), command: spec.Command, dir: spec.Dir, headers: map[string]string{}, env: map[string]string{}}
	for _, arg := range spec.Args {
		a.args = append(a.args, expand(arg))
	}
	for name, value := range spec.Headers {
		a.headers[name] = expand(value)
	}
	for name, value := range spec.Env {
		a.env[name] = expand(value)
	}
	return a, missing
}

// connection is one session with a server, and the server's process if it has one.
type connection struct {
	key     sessionKey
	address address
	secrets *secret.Store
	// digests are those of the deployment that it was opened for.
	digests map[string]string
	// lifetime ends when the connection breaks, or is no longer wanted.
	lifetime context.Context
	end      context.CancelFunc

	// ready is closed once there is a session, or else err.
	ready   chan struct{}
	session *mcp.ClientSession
	process *process
	err     error
	// closed is closed once the session and the process are gone.
	closed chan struct{}

	// calls holds the *watchdog.Timer of each call under way, by its progress token.
	calls sync.Map

	// The pool's lock guards these.
	users   int
	lastUse int64
	idle    *time.Timer
}

// run opens the connection, and closes it when its lifetime ends.
func (c *connection) run(transport http.RoundTripper, startTime time.Duration) {
	ctx, cancel := context.WithTimeoutCause(c.lifetime, startTime, noAnswer(startTime))
	defer cancel()
	refused, err := c.open(ctx, transport, lastVersionWithHandshake)
	if refused {
		// It may speak only a version that has no handshake.
		_, err = c.open(ctx, transport, "")
	}
	c.err = err
	if err != nil {
		c.end()
		close(c.ready)
		return
	}
	close(c.ready)
	go func() {
		_ = c.session.Wait() // A call that it interrupts reports why.
		c.end()
	}()
	<-c.lifetime.Done()
	c.process.stop()
	_ = c.session.Close() // There is nobody left to tell.
}

// open reports whether the server answered the opening request with a refusal.
func (c *connection) open(ctx context.Context, transport http.RoundTripper, version string) (refused bool, err error) {
	var through mcp.Transport
	if c.address.command != "" {
		c.process, err = startProcess(c.address)
		if err != nil {
			return false, err
		}
		through = c.process
	} else {
		through = httpTransport(c.address, transport)
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "unstitch", Version: "1"}, &mcp.ClientOptions{
		// A server is offered no roots, no model and no way to ask the user.
		Capabilities: &mcp.ClientCapabilities{},
		// This would send a call again.
		MultiRoundTrip:              &mcp.MultiRoundTripOptions{Disabled: true},
		ProgressNotificationHandler: c.noteProgress,
	})
	client.AddSendingMiddleware(withoutListCache)
	ctx, seen := withTrace(ctx)
	c.session, err = client.Connect(ctx, through, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err == nil {
		return false, nil
	}
	got := seen.snapshot()
	err = c.explain(ctx, got, err)
	c.process.stop()
	return got.refusal != nil || got.status == http.StatusBadRequest, err
}

func (c *connection) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func noAnswer(limit time.Duration) error { return fmt.Errorf("it did not answer within %s", limit) }

// explain returns the plainest cause of a request's failure.
func (c *connection) explain(ctx context.Context, got observed, err error) error {
	switch {
	case got.refusal != nil:
		// A secret that was cut in two would not be redacted.
		return fmt.Errorf("it answered with the error %d: %.2000s", got.refusal.Code, c.secrets.Redact(got.refusal.Message))
	case got.broken != nil:
		return got.broken
	case got.status/100 == 3 && got.location != "":
		return fmt.Errorf("it answered %d, a redirect to %s", got.status, got.location)
	case got.status >= http.StatusMultipleChoices:
		return fmt.Errorf("it answered %d %s", got.status, http.StatusText(got.status))
	case ctx.Err() != nil:
		return errors.New(context.Cause(ctx).Error() + c.process.lastWords())
	case c.process != nil:
		return errors.New(cmp.Or(c.process.failure(), err).Error() + c.process.lastWords())
	}
	return err
}
