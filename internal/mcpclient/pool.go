// Package mcpclient owns the host's connections to MCP servers: it starts them, lists and
// calls their tools, and says what is known of each call. It never sends a call twice, and
// knows nothing of the journal.
//
// Start with pool.go for a server's life, and call.go for a call's.
package mcpclient

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

const (
	// maxMessage bounds one message from a server.
	maxMessage = 4 << 20
	// minStartTime is what a server gets to start in, however short its timeout for a call.
	minStartTime = 30 * time.Second
)

// Pool keeps a session with each server for each agent and thread that uses it. It is safe for concurrent use.
type Pool struct {
	transport http.RoundTripper
	secrets   *secret.Store
	// lifetime ends at Close, and every connection with it.
	lifetime context.Context
	end      context.CancelFunc
	open     sync.WaitGroup

	mu      sync.Mutex
	current map[sessionKey]*connection
	// unclosed also has the connections that get no further calls.
	unclosed map[*connection]bool
	// room is closed, and replaced, when a session falls idle or ends.
	room chan struct{}
	// uses counts the releases, to put them in order.
	uses int64
}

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
	p := &Pool{
		transport: transport,
		secrets:   secrets,
		current:   map[sessionKey]*connection{},
		unclosed:  map[*connection]bool{},
		room:      make(chan struct{}),
	}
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

// Disconnect ends a thread's sessions, or an agent's with all its threads', once their calls
// have ended. A later call opens new ones.
func (p *Pool) Disconnect(process string) {
	name := record.StoredName(process)
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, c := range p.current {
		if key.agent == name || key.owner == name {
			p.retire(c)
		}
	}
}

// retire gives a connection no further calls. The caller holds the lock.
func (p *Pool) retire(c *connection) {
	if p.current[c.key] == c {
		delete(p.current, c.key)
		p.announceRoom()
	}
	if c.users == 0 {
		c.end()
	}
	if c.idle != nil {
		c.idle.Stop()
	}
}

// acquire returns a process's connection to a server, which may still be starting. It waits
// while all the sessions that the server can have are in use. The caller releases it.
func (p *Pool) acquire(ctx context.Context, server *manifest.ServerBinding, process string) (*connection, error) {
	where, err := addressOf(server.Server, p.secrets)
	if err != nil {
		return nil, err
	}
	for p.lifetime.Err() == nil {
		c, room := p.tryAcquire(server, keyOf(server, process), where)
		if c != nil {
			return c, nil
		}
		select {
		case <-room:
		case <-p.lifetime.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, fault.New(fault.Unavailable, "the host is closing")
}

// tryAcquire returns a connection, or else what to wait for. A new one is kept for later calls
// if the server's tools are pinned.
func (p *Pool) tryAcquire(server *manifest.ServerBinding, key sessionKey, where address) (_ *connection, room <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return nil, p.room
	}
	pinned := server.Digests != nil
	old := p.current[key]
	usable := old != nil && old.lifetime.Err() == nil && reflect.DeepEqual(old.address, where)
	// Other digests mean that another host has deployed a newer server than the one that runs here.
	if usable && (!pinned || maps.Equal(old.digests, server.Digests)) {
		old.users++
		return old, nil
	}
	if old != nil && pinned {
		p.retire(old)
	}
	if pinned && !p.makeRoom(key, where) {
		return nil, p.room
	}
	c := &connection{
		key: key, address: where, secrets: p.secrets, digests: server.Digests,
		users: 1, ready: make(chan struct{}), closed: make(chan struct{}),
	}
	c.lifetime, c.end = context.WithCancel(p.lifetime)
	if pinned {
		p.current[key] = c
	}
	p.start(c, max(minStartTime, server.Timeout))
	return c, nil
}

// start opens a connection once the server's earlier copies that are ending have exited: they
// may hold a lock or a port. The caller holds the pool's lock.
func (p *Pool) start(c *connection, startTime time.Duration) {
	var ending []*connection
	for other := range p.unclosed {
		if other.key == c.key && other.address.command != "" && other.lifetime.Err() != nil {
			ending = append(ending, other)
		}
	}
	p.unclosed[c] = true
	p.open.Go(func() {
		for _, other := range ending {
			<-other.closed
		}
		c.run(p.transport, startTime)
		close(c.closed)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.unclosed, c)
		p.retire(c)
	})
}

// release gives a connection back. One that is suspect gets no further calls, and ends when
// those under way have: ending it now would leave them in doubt.
func (p *Pool) release(c *connection, suspect bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	p.uses++
	c.lastUse = p.uses
	if c.users == 0 {
		p.announceRoom()
	}
	switch {
	case suspect, p.current[c.key] != c:
		p.retire(c)
	case c.users > 0:
	case c.idle == nil:
		c.idle = time.AfterFunc(c.key.idleLimit(), func() { p.endIdle(c) })
	default:
		c.idle.Reset(c.key.idleLimit())
	}
}

func (p *Pool) endIdle(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users == 0 {
		p.retire(c)
	}
}
