package toolcall

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Reversal is one attempt to compensate an effect. It is the book of its requests.
type Reversal struct {
	Env    *Env
	Name   string
	Effect uuid.UUID
	// Holder is the operation that must hold the process.
	Holder string
	// ResendInDoubt sends a request again that the service answered with a 5xx, although it
	// may have acted on it.
	ResendInDoubt bool
}

// Failure is why a compensation did not succeed.
type Failure struct {
	Message string
	// Retry reports that trying again is safe and may help, After that long.
	Retry bool
	After time.Duration
}

// Run calls the compensating tool, with the arguments and plugin recorded when the
// effect happened. It does not settle the effect. An error is a failure of ours.
func (r *Reversal) Run(ctx context.Context) (*Failure, error) {
	var e *record.Effect
	var today *manifest.Deployment
	s := &sandbox{env: r.Env, name: r.Name, seed: seed(r.Effect), book: r, reversing: true}
	err := r.Env.Store.Write(ctx, r.Name, func(tx *journal.Tx) (err error) {
		if err := r.fence(tx); err != nil {
			return err
		}
		if e, _ = tx.Effect(r.Effect); e == nil {
			return errEnded
		}
		if !slices.ContainsFunc(e.Reversal, func(x record.Exchange) bool { return x.Outcome != record.Refused }) {
			e.ReversalClock = time.Now().UTC()
			tx.PutEffect(e)
		}
		today = tx.Deployed()
		s.Binding, err = r.bind(tx, e)
		return err
	})
	if err == nil {
		err = r.execute(ctx, s, e, today)
	} else if fault.Transient(err) {
		return nil, err
	}
	if s.broken != nil {
		return nil, s.broken
	}
	return r.verdict(ctx, s, err)
}

func (r *Reversal) bind(tx *journal.Tx, e *record.Effect) (manifest.Binding, error) {
	then, err := tx.Deployment(e.Deployment)
	if err != nil {
		return manifest.Binding{}, err
	}
	binding, ok := then.Find(e.Compensation.Tool)
	if !ok {
		return binding, fault.New(fault.NotFound, "there is no tool %q", e.Compensation.Tool)
	}
	// Grants are today's, so that one that was corrected or taken away counts.
	for _, plugin := range tx.Deployed().Manifest.Plugins {
		if plugin.Name == binding.Plugin.Name {
			binding.Plugin.HTTP, binding.Plugin.State, binding.Plugin.Files = plugin.HTTP, plugin.State, plugin.Files
		}
	}
	return binding, nil
}

func (r *Reversal) execute(ctx context.Context, s *sandbox, e *record.Effect, today *manifest.Deployment) error {
	var overlay *workspace.Overlay
	if s.Plugin.Files != manifest.None && today.Manifest.Workspace != nil {
		ws, err := r.Env.Files.Workspace(today)
		if err != nil {
			return err
		}
		defer func() { _ = ws.Close() }()
		overlay = ws.Overlay(false)
		defer func() { _ = overlay.Close() }()
	}
	_, err := s.execute(ctx, e.Compensation.Args, overlay, e.ReversalClock)
	return err
}

// verdict looks at the requests as well as the tool, which may take a refusal for
// an answer.
func (r *Reversal) verdict(ctx context.Context, s *sandbox, toolErr error) (failure *Failure, err error) {
	if toolErr != nil {
		failure = &Failure{Message: fault.Explain(toolErr)}
	}
	err = r.Env.Store.Read(ctx, r.Name, func(tx *journal.Tx) error {
		e, ok := tx.Effect(r.Effect)
		if !ok {
			return nil
		}
		made := e.Reversal[:min(s.sent, len(e.Reversal))]
		if i := slices.IndexFunc(made, record.Exchange.Unknown); i >= 0 {
			failure = r.doubt(s, made[i])
		} else if len(made) > 0 && made[len(made)-1].Outcome == record.Refused {
			x := made[len(made)-1]
			failure = &Failure{Message: x.Error, Retry: x.Response == nil || busy(x.Response.Status), After: retryAfter(x)}
		}
		return nil
	})
	return failure, err
}

func (r *Reversal) doubt(s *sandbox, x record.Exchange) *Failure {
	failure := &Failure{Message: "it is not known whether the compensation took effect", After: retryAfter(x)}
	if permit, err := r.Env.Egress.Authorize(s.Plugin.HTTP, x.Request); err == nil && honoured(x, permit) {
		failure.Retry = true
	}
	switch {
	case x.Response == nil && !failure.Retry:
		failure.Message += ", and it is not sent again. Check with the service, then resolve the effect"
	case !failure.Retry:
		failure.Message += ": " + x.Error + ". Check with the service, then resolve the effect, or compensate it by its id to send the request again"
	case x.Error != "":
		failure.Message += ": " + x.Error
	}
	return failure
}

func retryAfter(x record.Exchange) time.Duration {
	if x.Response == nil {
		return 0
	}
	return egress.RetryAfter(*x.Response)
}

func (r *Reversal) key(index int) string {
	return uuid.NewSHA1(r.Effect, []byte("reversal/"+strconv.Itoa(index))).String()
}

func (r *Reversal) fence(tx *journal.Tx) error {
	if e, ok := tx.Effect(r.Effect); !ok || !e.Reversible() || tx.P.Hold == nil || tx.P.Hold.ID != r.Holder {
		return errEnded
	}
	return nil
}

func (r *Reversal) find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange) {
	e, ok := tx.Effect(r.Effect)
	if !ok || index >= len(e.Reversal) {
		return e, nil
	}
	return e, &e.Reversal[index]
}

func (r *Reversal) add(tx *journal.Tx, index int, x record.Exchange) error {
	e, _ := r.find(tx, index)
	if e == nil || index != len(e.Reversal) || index >= maxEffects {
		return errors.Join(errEnded, tx.Err())
	}
	e.Reversal = append(e.Reversal, x)
	r.save(tx, e, &x, record.Pending)
	return nil
}

func (*Reversal) save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string) {
	u := update(x, "reversal_"+step)
	u.Description = x.Request.Method + " " + x.Request.URL
	process.UpdateEffect(tx, e, u)
}

func (r *Reversal) again(x *record.Exchange) bool {
	return x.Outcome == record.Refused || r.ResendInDoubt && x.Outcome == record.InDoubt && x.Response != nil
}
