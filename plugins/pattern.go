package plugins

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"
	"time"
	"unicode"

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
	pattern, err := regexp2.Compile(respell(text), regexp2.ECMAScript|regexp2.Unicode)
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

// patternToken matches a surrogate pair, a Unicode property, any other escape, or a bracket.
var patternToken = regexp.MustCompile(`(?is)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\p\{(?:(?:script|sc|general_category|gc)=)?(\w+)\}|\\.|[\[\]]`)

// respell rewrites the parts of ECMAScript that regexp2 spells otherwise.
func respell(pattern string) string {
	inClass := false
	return patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
		parts := patternToken.FindStringSubmatch(token)
		high, low, property := parts[1], parts[2], parts[3]
		switch {
		case high != "":
			var character string
			_ = json.Unmarshal([]byte(`"\u`+high+`\u`+low+`"`), &character) // Both are four hex digits.
			return character
		case property != "":
			return token[:len(`\p`)] + "{" + cmp.Or(unicode.CategoryAliases[property], property) + "}"
		case token == "[" && inClass:
			// It would begin a subtraction.
			return `\[`
		case token == "[" || token == "]":
			inClass = token == "["
		}
		return token
	})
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
