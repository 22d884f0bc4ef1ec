package core

import (
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Explain returns an error's cause and hint as one text, free of secrets.
func (c *Core) Explain(err error) string {
	text := err.Error()
	if f := fault.As(err); f != nil && f.Hint != "" {
		text = fmt.Sprintf("%s. %s", strings.TrimSuffix(text, "."), f.Hint)
	}
	return strings.ToValidUTF8(c.Secrets.Redact(text), "\uFFFD")
}

// Transient reports whether trying again may help: the error is not one that a
// person has to act on.
func Transient(err error) bool {
	f := fault.As(err)
	return err != nil && (f == nil || f.Code == fault.Unavailable)
}
