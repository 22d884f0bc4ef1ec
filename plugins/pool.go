package plugins

import (
	"context"
	"slices"
	"sync"
)

// poolStep is the unit in which calls draw on the pool. One is enough for most calls.
const poolStep = 8 << 20

// memoryPool bounds the memory that all calls use together.
//
// A call draws what it uses, not its limit, so that many small calls fit. It may draw
// only while all that it could still ask for is free. Some call can therefore always
// run to its end, and calls that grow cannot deadlock.
//
// New calls start in the order in which they came, and only while half of the pool is
// free. So most waiting is done before a call's time starts to run.
type memoryPool struct {
	size int64

	mu   sync.Mutex
	used int64
	// queue holds the calls that wait to start, and growing those that wait for more.
	queue, growing []*poolRequest
}

// poolShare is what one call has drawn. Nothing is given back before the call ends.
type poolShare struct {
	pool         *memoryPool
	limit, drawn int64
}

type poolRequest struct {
	share *poolShare
	// total is what the share has drawn once the request is granted.
	total   int64
	granted chan struct{}
}

// growTo waits until the share holds at least total bytes, which is within its limit.
func (s *poolShare) growTo(ctx context.Context, total int64) error {
	if total <= s.drawn {
		return nil
	}
	p := s.pool
	rounded := (total + poolStep - 1) / poolStep * poolStep
	request := &poolRequest{share: s, total: min(rounded, s.limit), granted: make(chan struct{})}
	p.mu.Lock()
	list := &p.growing
	if s.drawn == 0 {
		list = &p.queue
	}
	*list = append(*list, request)
	p.grantWaiting()
	p.mu.Unlock()

	select {
	case <-request.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = slices.DeleteFunc(*list, func(other *poolRequest) bool { return other == request })
	p.grantWaiting()
	return ctx.Err()
}

func (s *poolShare) release() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= s.drawn
	s.drawn = 0
	p.grantWaiting()
}

// grantWaiting serves the calls that are running before those that have yet to start.
func (p *memoryPool) grantWaiting() {
	var still []*poolRequest
	for _, request := range p.growing {
		if p.hasRoomFor(request.share) {
			p.grant(request)
		} else {
			still = append(still, request)
		}
	}
	p.growing = still
	for len(p.growing) == 0 && len(p.queue) > 0 && p.used <= p.size/2 && p.hasRoomFor(p.queue[0].share) {
		p.grant(p.queue[0])
		p.queue = p.queue[1:]
	}
}

// hasRoomFor reports whether all that a call could still ask for is free.
func (p *memoryPool) hasRoomFor(share *poolShare) bool {
	return share.limit-share.drawn <= p.size-p.used
}

func (p *memoryPool) grant(request *poolRequest) {
	share := request.share
	p.used += request.total - share.drawn
	share.drawn = request.total
	close(request.granted)
}
