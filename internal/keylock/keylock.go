// Package keylock owns a mutex for each of any number of names. It keeps nothing of a
// name that is not in use.
package keylock

import (
	"context"
	"sync"
)

// Set holds the locks. Its zero value is ready.
type Set struct {
	mu sync.Mutex
	// held has a channel for each locked name, which is closed on unlocking.
	held map[string]chan struct{}
}

// Lock waits until a name is free, or ctx ends.
func (s *Set) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		released, taken := s.try(name)
		if taken {
			return func() { s.release(name) }, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Held reports whether a name is locked.
func (s *Set) Held(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[name] != nil
}

func (s *Set) try(name string) (released <-chan struct{}, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other := s.held[name]; other != nil {
		return other, false
	}
	if s.held == nil {
		s.held = map[string]chan struct{}{}
	}
	s.held[name] = make(chan struct{})
	return nil, true
}

func (s *Set) release(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.held[name])
	delete(s.held, name)
}
