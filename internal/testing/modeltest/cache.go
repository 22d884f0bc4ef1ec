package modeltest

import "crypto/sha256"

// prefix is a prompt up to the end of one of its blocks.
type prefix struct {
	hash   [sha256.Size]byte
	tokens int64
	// marked reports that the request asks to cache this much.
	marked bool
}

func (t *transcript) extend(block string) {
	var last prefix
	if len(t.prefixes) > 0 {
		last = t.prefixes[len(t.prefixes)-1]
	}
	t.prefixes = append(t.prefixes, prefix{hash: sha256.Sum256(append(last.hash[:], block...)), tokens: last.tokens + countTokens(block)})
}

// mark asks to cache the prompt so far.
func (t *transcript) mark() { t.prefixes[len(t.prefixes)-1].marked = true }

// markAll is for a provider that caches without being asked.
func (t *transcript) markAll() {
	for i := range t.prefixes {
		t.prefixes[i].marked = true
	}
}

// useCache returns the tokens that an earlier request left in the cache, and stores this
// one's marked prefixes. Unlike a provider's cache, it has no minimum size and no expiry.
func (s *Server) useCache(t *transcript) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var cached int64
	for i, end := range t.prefixes {
		if !end.marked {
			continue
		}
		for _, p := range t.prefixes[max(0, i-s.dialect.lookback) : i+1] {
			if s.cache[p.hash] {
				cached = max(cached, p.tokens)
			}
		}
	}
	for _, p := range t.prefixes {
		if p.marked {
			s.cache[p.hash] = true
		}
	}
	return min(cached, Tokens(t.req))
}
