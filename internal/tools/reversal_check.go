package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// defaultLag is how long a service may take to show what a reverse did.
const defaultLag = 5 * time.Second

// witness reads the record that a reverse puts back, as it was read when the effect happened.
type witness struct {
	use
	*reverse.Evidence
	reader manifest.Binding
	today  *manifest.Deployment
}

func (r *reversal) newWitness(tx *journal.Snapshot, evidence *reverse.Evidence) (*witness, error) {
	e := r.effect
	call, err := reverse.CallOf(tx, e, e.Deployment)
	if err != nil {
		return nil, err
	}
	w := &witness{Evidence: evidence, today: r.today}
	w.use = use{env: r.env, name: r.Name, deployment: call.Deployment, binding: call.Tool, id: e.Call, at: time.Now(), args: e.Args, facts: r.session.facts}
	w.reader, err = rebind(call.Deployment, r.today, call.Reader().Tool.Name)
	return w, err
}

// watch reads the record until it gets a finding that is enough, or until a service that lags has had
// its time. It returns the last finding, or nil if the last read failed.
func (w *witness) watch(ctx context.Context, enough func(reverse.Finding) bool) (*reverse.Finding, error) {
	const maxFailures = 3
	deadline := time.Now().Add(cmp.Or(w.env.Lag, defaultLag))
	failures := 0
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		l, err := w.look(ctx, w.reader, w.today)
		if err != nil {
			return nil, err
		}
		var finding *reverse.Finding
		if now := w.reading(l); now != nil {
			finding = new(w.Judge(*now))
		} else {
			failures++
		}
		if finding != nil && enough(*finding) || failures == maxFailures || time.Now().After(deadline) {
			return finding, nil
		}
		if err := undo.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func anyFinding(reverse.Finding) bool { return true }

// awaitBack reads the record after a reverse may have been sent. It returns nil if that shows nothing.
func (w *witness) awaitBack(ctx context.Context) (*reverse.Finding, error) {
	finding, err := w.watch(ctx, func(f reverse.Finding) bool { return f.Back() || w.MayBeNew })
	if finding != nil && !finding.Back() && w.MayBeNew {
		return nil, err
	}
	return finding, err
}

// sendChecked sends the reverse unless the record has changed since, and then looks for the old values.
func (r *reversal) sendChecked(ctx context.Context) (undo.Reversed, error) {
	defer r.witness.lockRecord(ctx)()
	if ended, err := r.checkFirst(ctx); ended != nil || err != nil {
		return *cmp.Or(ended, &undo.Reversed{}), err
	}
	failure, err := r.send(ctx)
	lost := slices.ContainsFunc(r.session.sent, attempted.Unknown)
	if err != nil || failure != nil && !lost || r.witness.Idle {
		return undo.Reversed{Failure: failure}, err
	}
	finding, err := r.witness.awaitBack(ctx)
	switch {
	case finding == nil:
		return undo.Reversed{Failure: failure}, err
	case finding.Back():
		return undo.Reversed{Back: true}, nil
	case !lost:
		return notBack(finding.NotBack), nil
	case len(finding.Changed) > 0 && !reflect.DeepEqual(finding.Changed, r.overwrites):
		return undo.Reversed{Failure: failure}, nil
	}
	failure = &undo.ReverseFailure{Message: "the service gave no clear answer, and a read shows that the reverse did not take effect", Retry: true, After: failure.After}
	return undo.Reversed{Failure: failure}, r.settleAsUnsent(ctx)
}

// checkFirst reads the record before anything is sent. It returns nil if the reverse is to go ahead.
func (r *reversal) checkFirst(ctx context.Context) (*undo.Reversed, error) {
	lost := slices.ContainsFunc(r.effect.Reversal, record.Exchange.Unknown) && !r.witness.Idle
	var finding *reverse.Finding
	var err error
	switch {
	case lost:
		finding, err = r.witness.awaitBack(ctx)
	case !r.effect.MayBeReversed():
		finding, err = r.witness.watch(ctx, anyFinding)
	}
	switch {
	case finding == nil:
		return nil, err
	case finding.Back() && lost:
		return &undo.Reversed{Back: true}, nil
	case finding.Back() && !r.witness.Idle:
		return &undo.Reversed{Back: true, Note: "the old values were back already, so nothing was sent"}, nil
	case len(finding.Changed) > 0 && !r.Overwrite:
		return new(changedSince(finding.Changed)), nil
	case len(finding.Changed) > 0:
		r.overwrites = finding.Changed
		err = r.noteOverwritten(ctx, finding.Changed)
	}
	if lost && err == nil {
		err = r.settleAsUnsent(ctx)
	}
	return nil, err
}

func changedSince(fields []record.Field) undo.Reversed {
	what := reverse.Describe(fields, func(f record.Field) json.RawMessage { return f.After })
	return undo.Reversed{Changed: fields, Failure: &undo.ReverseFailure{Message: "it was not sent, since the record has changed after the effect: " + what}}
}

func notBack(fields []record.Field) undo.Reversed {
	what := reverse.Describe(fields, func(f record.Field) json.RawMessage { return f.Before })
	return undo.Reversed{NotBack: fields, Failure: &undo.ReverseFailure{Message: "the service accepted the reverse, but the old value is not back: " + what}}
}

// noteOverwritten records what the reverse is about to overwrite.
func (r *reversal) noteOverwritten(ctx context.Context, fields []record.Field) error {
	return r.update(ctx, func(tx *journal.Tx, e *record.Effect) {
		e.Check.Overwrote = fields
		what := reverse.Describe(fields, func(f record.Field) json.RawMessage { return f.After })
		process.UpdateEffect(tx, e, record.EffectUpdate{Step: "overwriting", Note: what})
	})
}

// settleAsUnsent records that the requests whose answers were lost took no effect, so that they are
// sent again under the same keys.
func (r *reversal) settleAsUnsent(ctx context.Context) error {
	return r.update(ctx, func(tx *journal.Tx, e *record.Effect) {
		for i := range e.Reversal {
			if x := &e.Reversal[i]; x.Unknown() {
				x.Outcome = record.Refused
				x.Busy = true
				x.Error = "a read shows that it took no effect"
				r.save(tx, e, x, record.Refused)
			}
		}
	})
}

func (r *reversal) update(ctx context.Context, change func(*journal.Tx, *record.Effect)) error {
	return r.env.Store.Write(ctx, r.Name, func(tx *journal.Tx) error {
		if e, ok := tx.Effect(r.Effect); ok {
			change(tx, e)
		}
		return nil
	})
}
