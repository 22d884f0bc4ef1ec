package mcpclient

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// maxIdle is how long a session is kept that nobody uses, and maxThreadIdle a thread's.
	maxIdle       = time.Hour
	maxThreadIdle = 15 * time.Minute
	// These bound the sessions with one server of one agent. A stdio session is a process.
	maxStdioSessions = 32
	maxHTTPSessions  = 512
)

// sessionKey says whose a session is. A server may keep state in one, such as a browser's page.
type sessionKey struct {
	agent  string
	server string
	// owner is the stored name of the thread, or the agent's for its own or a shared session.
	owner string
}

func keyOf(server *manifest.ServerBinding, process string) sessionKey {
	key := sessionKey{agent: record.AgentOf(process), server: server.Name, owner: record.StoredName(process)}
	if server.Shared {
		key.owner = key.agent
	}
	return key
}

func (k sessionKey) idleLimit() time.Duration {
	if k.owner != k.agent {
		return maxThreadIdle
	}
	return maxIdle
}

// makeRoom reports whether a server can have one more session, if need be by closing the one that
// has been idle longest. The caller holds the lock.
func (p *Pool) makeRoom(key sessionKey, where address) bool {
	limit := maxHTTPSessions
	if where.command != "" {
		limit = maxStdioSessions
	}
	var oldest *connection
	count := 0
	for other, c := range p.current {
		if other.agent != key.agent || other.server != key.server {
			continue
		}
		count++
		if c.users == 0 && (oldest == nil || c.lastUse < oldest.lastUse) {
			oldest = c
		}
	}
	if count >= limit && oldest != nil {
		p.retire(oldest)
	}
	return count < limit || oldest != nil
}

// announceRoom wakes the calls that wait for a session. The caller holds the lock.
func (p *Pool) announceRoom() {
	close(p.room)
	p.room = make(chan struct{})
}
