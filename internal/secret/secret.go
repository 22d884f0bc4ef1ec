// Package secret owns ${VAR} references: it resolves them where they are used,
// and takes their values out of any text that is stored, logged or shown. It
// imports only fault.
package secret

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Redacted stands where a secret was.
const Redacted = "[REDACTED]"

// MinLength is the size in bytes of the shortest value that is redacted. A
// shorter one occurs by chance in most texts, and hiding it would ruin them.
const MinLength = 4

// placeholders are what people give as the key of a server that needs none. They
// are ordinary words, so they are not redacted either.
var placeholders = []string{"test", "none", "empty", "dummy", "fake", "local", "unused", "ollama"}

var reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// Store resolves secrets and remembers every value that it has seen, so a
// rotated key stays redacted. It is safe for concurrent use.
type Store struct {
	resolve func(name string) (string, bool)

	// Writers hold mu and replace the list, so that redacting takes no lock.
	mu      sync.Mutex
	known   map[string]bool
	needles atomic.Pointer[needles]
}

// NewStore returns a store that asks resolve for values. Nil means the
// environment.
func NewStore(resolve func(name string) (string, bool)) *Store {
	if resolve == nil {
		resolve = os.LookupEnv
	}
	return &Store{resolve: resolve, known: map[string]bool{}}
}

// Refs returns the names that text refers to as ${NAME}, each once, in order.
func Refs(text string) []string {
	var names []string
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// Expand replaces each ${NAME} in text with its value, which is redacted from
// then on. A value is never searched for further references.
func (s *Store) Expand(text string) (string, error) {
	var missing string
	expanded := reference.ReplaceAllStringFunc(text, func(ref string) string {
		name := ref[len("${") : len(ref)-len("}")]
		value := s.lookup(name)
		if value == "" && missing == "" {
			missing = name
		}
		return value
	})
	if missing != "" {
		return "", fault.New(fault.MissingField, "the secret ${%s} is not set, or is empty", missing).
			WithHint("Set %s in the environment of the host, then start the host again.", missing)
	}
	return expanded, nil
}

// Learn resolves the names that it can, so that their values are redacted even
// before their first use.
func (s *Store) Learn(names ...string) {
	for _, name := range names {
		s.lookup(name)
	}
}

func (s *Store) lookup(name string) string {
	value, ok := s.resolve(name)
	if !ok {
		return ""
	}
	s.Know(value)
	return value
}

// Know has a value redacted from now on.
func (s *Store) Know(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.known[value] && !slices.Contains(placeholders, strings.ToLower(value)) {
		s.known[value] = true
		all := slices.Concat(s.current(), spellings(value))
		s.needles.Store(&all)
	}
}

func (s *Store) current() needles {
	if all := s.needles.Load(); all != nil {
		return *all
	}
	return nil
}
