package plugins

import (
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxMatchTime bounds one match by backtracking. None starts once the check of a call's
// arguments has taken this long.
const maxMatchTime = time.Second

var errMatchTime = fmt.Errorf("matching them against its patterns took over %s", maxMatchTime)

// compiledSchema is a schema with the clock of its patterns.
type compiledSchema struct {
	schema *jsonschema.Schema
	// backtracks reports a pattern that needs the clock. Then checks take turns.
	backtracks bool

	mu       sync.Mutex
	deadline time.Time
	timedOut bool
}

// validate returns errMatchTime if a pattern could not be decided. Taking that for "no match"
// would let the value through a "not".
func (c *compiledSchema) validate(value any) error {
	if !c.backtracks {
		return c.schema.Validate(value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline, c.timedOut = time.Now().Add(maxMatchTime), false
	err := c.schema.Validate(value)
	if c.timedOut {
		return errMatchTime
	}
	return err
}

// compilePattern prefers Go's engine, which takes linear time. What that refuses, such as a
// lookahead or a \u escape, is read as ECMAScript, which is JSON Schema's own dialect.
func (c *compiledSchema) compilePattern(text string) (jsonschema.Regexp, error) {
	linear, err := regexp.Compile(text)
	if err == nil {
		return linear, nil
	}
	pattern, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	pattern.MatchTimeout = maxMatchTime
	// Later, this only checks arguments that have the format "regex".
	if c.schema == nil {
		c.backtracks = true
	}
	return backtracking{pattern, c}, nil
}

type backtracking struct {
	*regexp2.Regexp
	owner *compiledSchema
}

func (b backtracking) MatchString(text string) bool {
	if b.owner.timedOut || time.Now().After(b.owner.deadline) {
		b.owner.timedOut = true
		return false
	}
	matched, err := b.Regexp.MatchString(text)
	b.owner.timedOut = err != nil
	return matched
}
