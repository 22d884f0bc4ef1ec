package rewind

import (
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxMatching is the length in bytes of the longest search.
const maxMatching = 1 << 10

// FilterOf returns what a revert picks its runs by, if not by targets.
func FilterOf(req wire.Request) journal.RunFilter {
	if req.Operation == wire.Compensate {
		// Its Tool picks effects.
		req.Tool = ""
	}
	return journal.RunFilter{Deployment: req.Deployment, Since: req.Since, Until: req.Until, Matching: req.Matching, Tool: req.Tool}
}

// Filters reports whether a request picks runs by a filter.
func Filters(req wire.Request) bool { return FilterOf(req) != journal.RunFilter{} }

func checkFilter(req wire.Request) error {
	invalid := func(message string) *fault.Error { return fault.New(fault.InvalidField, "%s", message) }
	across := req.Threads != ""
	switch {
	case across && req.Threads != wire.AllThreads:
		return invalid(`threads can only be "all"`).WithHint("To change one thread, name it as NAME/KEY.")
	case Filters(req) && len(targets(req)) > 0:
		return invalid("a revert takes targets or a filter, and not both").WithHint("Leave out one of them.")
	case req.Deployment < 0:
		return invalid("deployments are numbered from 1")
	case !req.Until.IsZero() && !req.Since.Before(req.Until):
		return invalid("since is not before until")
	case len(req.Matching) > maxMatching || req.Matching != "" && strings.TrimSpace(req.Matching) == "":
		return invalid("matching needs 1 to 1,024 bytes of text")
	case across && (req.Cascade || len(req.Except) > 0 || len(targets(req)) > 1):
		return invalid("a revert across threads takes no cascade, no except, and one target at most").WithHint("Use those on one thread at a time.")
	case across && Mode(req) == Summarize:
		return invalid("a revert across threads cannot take the mode summarize")
	}
	return nil
}

// Picked returns the runs that a request's filter picks, and that it can still take out.
func Picked(tx *journal.Snapshot, req wire.Request) []record.Run {
	dead := tx.Dead()
	return slices.DeleteFunc(tx.RunsPassing(FilterOf(req)), func(run record.Run) bool {
		live := slices.ContainsFunc(planesOf[Mode(req)], func(plane record.Plane) bool { return !dead[plane].Has(run.FirstSeq) })
		return !live || run.FirstSeq < tx.P.Horizon
	})
}

// ErrNonePicked refuses a revert whose filter picks no run.
func ErrNonePicked(name string) *fault.Error {
	return fault.New(fault.NothingToUndo, "no live run of %s passes the filter", name).
		WithHint("Pruned runs are not picked. Look with: unstitch runs %s", name)
}
