// Package mcpclient owns the host's connections to MCP servers: it starts them, lists and
// calls their tools, and says what is known of each call. It never sends a call twice, and
// knows nothing of the journal.
//
// Start with pool.go for a server's life, and call.go for a call's.
package mcpclient

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

const (
	// maxMessage bounds one message from a server.
	maxMessage = 4 << 20
	// minStartTime is what a server gets to start in, however short its timeout for a call.
	minStartTime = 30 * time.Second
	// maxIdle is how long a connection is kept that nobody uses.
	maxIdle = time.Hour
)

// Pool keeps a connection to each server of each agent. It is safe for concurrent use.
type Pool struct {
	transport http.RoundTripper
	secrets   *secret.Store
	// lifetime ends at Close, and every connection with it.
	lifetime context.Context
	end      context.CancelFunc
	open     sync.WaitGroup

	mu      sync.Mutex
	current map[serverKey]*connection
}

type serverKey struct{ agent, server string }

// NewPool returns a pool that sends HTTP through transport, or Go's default if that is nil.
func NewPool(transport http.RoundTripper, secrets *secret.Store) *Pool {
	if transport == nil {
		transport = http.DefaultTransport
	}
	if pooled, ok := transport.(*http.Transport); ok {
		// A server may close an idle connection just as it is reused, which would leave a call in doubt.
		fresh := pooled.Clone()
		fresh.DisableKeepAlives = true
		transport = fresh
	}
	p := &Pool{transport: transport, secrets: secrets, current: map[serverKey]*connection{}}
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p
}

// Close ends every connection, and waits for the servers that it started to exit.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.open.Wait()
}

// acquire returns a server's connection, which may still be starting. A new one is kept for
// later calls if keep is set. The caller releases it.
func (p *Pool) acquire(agent string, spec manifest.Server, keep bool) (*connection, error) {
	where, err := addressOf(spec, p.secrets)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return nil, fault.New(fault.Unavailable, "the host is closing")
	}
	key := serverKey{agent, spec.Name}
	old := p.current[key]
	if old != nil && old.lifetime.Err() == nil && reflect.DeepEqual(old.address, where) {
		old.users++
		return old, nil
	}
	c := &connection{key: key, address: where, users: 1, ready: make(chan struct{})}
	c.lifetime, c.end = context.WithCancel(p.lifetime)
	p.open.Go(func() { c.run(p.transport, max(minStartTime, spec.Timeout)) })
	if keep {
		p.current[key] = c
		if old != nil && old.users == 0 {
			old.end()
		}
	}
	return c, nil
}

// release gives a connection back. One that is suspect gets no further calls, and ends when
// those under way have: ending it now would leave them in doubt.
func (p *Pool) release(c *connection, suspect bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	if suspect && p.current[c.key] == c {
		delete(p.current, c.key)
	}
	switch {
	case c.users > 0:
	case p.current[c.key] != c:
		c.end()
	case c.idle == nil:
		c.idle = time.AfterFunc(maxIdle, func() { p.endIdle(c) })
	default:
		c.idle.Reset(maxIdle)
	}
}

func (p *Pool) endIdle(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users == 0 && p.current[c.key] == c {
		delete(p.current, c.key)
		c.end()
	}
}
