// Package lazy puts off work that a package would otherwise do as the program starts. A hook
// starts the program for every tool call, and needs little of it.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that gives a compiled pattern, and compiles it on first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
