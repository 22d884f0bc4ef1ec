package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Failure is an error that the document has recorded.
type Failure struct {
	err  *fault.Error
	line int
}

// Hint says what to do about the failure.
func (f Failure) Hint(format string, args ...any) { f.err.Hint = fmt.Sprintf(format, args...) }

// Fail records an error. The format continues a sentence that starts with the
// node's path, as in "must be a list". A node fails once, since later errors about
// it come of the zero value that it was then read as.
func (n Node) Fail(format string, args ...any) Failure {
	return n.failWith(n.subject() + " " + fmt.Sprintf(format, args...))
}

func (n Node) failWith(cause string) Failure {
	failure := Failure{n.doc.errorAt(n.line, cause), n.line}
	if n.followsFromEarlier() {
		return failure
	}
	if n.doc.failedAt[n.path] == nil {
		n.doc.failedAt[n.path] = map[int]bool{}
	}
	n.doc.failedAt[n.path][n.line] = true
	n.doc.failures = append(n.doc.failures, failure)
	return failure
}

// followsFromEarlier reports a node that has failed already, or that is missing from a
// mapping that has, or under a misspelt key.
func (n Node) followsFromEarlier() bool {
	if n.IsWritten() {
		// A mapping's keys are reported under its own path, each on its line.
		return n.doc.failedAt[n.path][n.line]
	}
	for path := n.path; len(n.doc.failedAt[path]) == 0; {
		if path == "" {
			return n.doc.misspelt[n.path]
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return true
}

// Err returns the errors found anywhere in the document as one, in the order of their lines.
func (n Node) Err() error {
	slices.SortStableFunc(n.doc.failures, func(a, b Failure) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(n.doc.failures))
	for i, f := range n.doc.failures {
		errs[i] = f.err
	}
	return fault.Join(errs...)
}

func (d *document) errorAt(line int, cause string) *fault.Error {
	return fault.New(fault.InvalidManifest, "%s:%d: %s", d.name, line, cause)
}
