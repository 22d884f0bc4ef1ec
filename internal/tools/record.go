package tools

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file reads the record that a call changes, with the tool that the manifest names as before.

const (
	// recordPatience is how long a call waits for another call on the same record.
	recordPatience = 5 * time.Second
	// freshFor is how long after its request a read still shows what the effect left.
	freshFor = time.Minute
)

// lockRecord keeps the calls of one host from changing a record at once, which would leave one
// with another's value as its before or its after.
func (u *use) lockRecord(ctx context.Context) (unlock func()) {
	if u.binding.Rules.Before == nil {
		return func() {}
	}
	args, _ := reverse.Args(u.binding.Rules.Before, reverse.Scope(u.args, u.facts)) // The read reports it.
	waiting, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	unlock, err := u.env.records.Lock(waiting, fmt.Sprint(record.AgentOf(u.name), " ", u.binding.Rules.Before.Tool, " ", string(args)))
	if err != nil {
		return func() {}
	}
	return unlock
}

// lookup is one read of a record.
type lookup struct {
	record.Reading
	// failed is the tool's own error, which it also has for a record that is missing.
	failed error
	// answered says that the reading is the service's word on the record.
	answered bool
	reads    []record.Read
}

// look runs the reader once, with the grants of a deployment.
func (u *use) look(ctx context.Context, reader manifest.Binding, grants *manifest.Deployment) (l lookup, err error) {
	args, failed := reverse.Args(u.binding.Rules.Before, reverse.Scope(u.args, u.facts))
	if failed != nil {
		return lookup{failed: failed}, nil
	}
	s := u.session(reader)
	s.readOnly = "a tool that runs before another"
	l.Result, l.failed, err = s.runReadOnly(ctx, grants, args)
	l.reads = s.reads
	l.Missing = s.readStatus == http.StatusNotFound || s.readStatus == http.StatusGone
	l.answered = l.Missing || l.failed == nil && s.readStatus < http.StatusBadRequest
	return l, err
}

// reading returns what a lookup found as the ledger would hold it, or nil if it shows nothing.
func (u *use) reading(l lookup) *record.Reading {
	switch {
	case !l.answered:
		return nil
	case l.Missing:
		return &record.Reading{Missing: true}
	}
	return &record.Reading{Result: u.env.Secrets.RedactJSON(l.Result)}
}

// readBefore runs the tool that comes first, unless an earlier attempt has recorded its
// result: by now that tool could see the call's own effect. Failed says why the call is not
// to be made, which may be its require.
func (u *use) readBefore(ctx context.Context) (reads []record.Read, failed, err error) {
	if u.before != nil {
		return nil, nil, nil
	}
	if u.binding.Rules.Before == nil {
		return nil, u.checkRequired(nil), nil
	}
	reader := u.asCall().Reader()
	l, err := u.look(ctx, reader, u.deployment)
	u.before = l.Result
	if l.failed != nil {
		failed = fault.New(fault.InvalidState, "the call was not made, because %s, which runs before it, failed: %s", reader.Tool.Name, fault.Explain(l.failed))
	} else {
		failed = u.checkRequired(l.Result)
	}
	return l.reads, failed, err
}

// readAfter reads the record again once a session has had its effect, for the reverse to compare
// with. A call that is taken up much later does not, since others may have changed it by then.
func (u *use) readAfter(ctx context.Context, s *session) error {
	rules := u.binding.Rules
	done := slices.ContainsFunc(s.sent, func(x attempted) bool {
		return x.Outcome == record.Done && time.Since(x.Sent) < freshFor+s.Plugin.Limits.Timeout
	})
	if rules.Before == nil || rules.Compensate == nil || u.after != nil || !done {
		return nil
	}
	l, err := u.look(ctx, u.asCall().Reader(), u.deployment)
	u.after = u.reading(l)
	return err
}

// keepReads gives the reads around a call to the effect that has its reverse.
func (u *use) keepReads(tx *journal.Tx, e *record.Effect) {
	if u.after != nil && e.Compensation != nil {
		e.Before = u.before
		e.After = u.after
		tx.PutEffect(e)
	}
}
