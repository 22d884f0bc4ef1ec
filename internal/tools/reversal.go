package tools

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// reversal is one attempt to compensate an effect, and the ledger of its requests.
type reversal struct {
	undo.Reversal
	env *Env
	// effect is as it was when the attempt began.
	effect *record.Effect
	today  *manifest.Deployment
	// session runs the compensating tool.
	session *session
	// witness is nil if no read can show whether the reverse works.
	witness *witness
	// overwrites holds the later changes that this attempt was told to overwrite.
	overwrites []record.Field
}

// Reverse calls the compensating tool, with the arguments and plugin recorded when the effect
// happened, and reads the record before and after where that is evidence. It does not settle the
// effect. An error is a failure of ours.
func (env *Env) Reverse(ctx context.Context, asked undo.Reversal) (undo.Reversed, error) {
	r := &reversal{Reversal: asked, env: env}
	r.awaitCall(ctx)
	failed := env.Store.Write(ctx, r.Name, r.begin)
	switch {
	case fault.Transient(failed):
		return undo.Reversed{}, failed
	case failed != nil:
		return undo.Reversed{Failure: failureOf(nil, failed)}, nil
	case r.session.Function != nil && !r.staysInDoubt() && !env.ClientAnswers(ctx, r.Name):
		return undo.Reversed{Deferred: true}, ctx.Err()
	case r.witness != nil:
		return r.sendChecked(ctx)
	}
	failure, err := r.send(ctx)
	return undo.Reversed{Failure: failure}, err
}

// staysInDoubt reports a reverse whose answer was lost, and that no read can settle.
func (r *reversal) staysInDoubt() bool {
	return (r.witness == nil || r.witness.Idle) && slices.ContainsFunc(r.effect.Reversal, record.Exchange.Unknown)
}

// awaitCall lets a held call that has just been made read the record again, which the reverse is checked against.
func (r *reversal) awaitCall(ctx context.Context) {
	waiting, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	// Without that read, the reverse is sent and not checked.
	_ = r.env.Store.Await(waiting, r.Name, func(tx *journal.Tx) (bool, error) {
		e, ok := tx.Effect(r.Effect)
		return !ok || e.Before == nil || e.Due() == 0, nil
	})
}

func (r *reversal) begin(tx *journal.Tx) error {
	if err := r.fence(tx); err != nil {
		return err
	}
	e, _ := tx.Effect(r.Effect)
	r.effect = e
	if anew := reverse.Anew(tx.Snapshot, e, r.Named); anew != nil {
		e.Compensation = anew
		e.Reversal = nil
		e.Check.NotBack = nil
		e.Round++
		process.UpdateEffect(tx, e, record.EffectUpdate{Step: "compensation_declared", Description: anew.Tool})
	}
	if !e.MayBeReversed() {
		e.ReversalClock = time.Now().UTC()
		tx.PutEffect(e)
	}
	call, err := reverse.CallOf(tx.Snapshot, e, cmp.Or(e.Compensation.Deployment, e.Deployment))
	if err == nil {
		r.today, err = tx.Deployment(reverse.Latest(tx.P))
	}
	if err != nil {
		return err
	}
	r.session = &session{env: r.env, name: r.Name, id: r.Effect, manifest: &r.today.Manifest, ledger: r, readOnly: "a compensation", now: e.ReversalClock, facts: reverse.Facts(tx.Snapshot, e.Run)}
	r.session.Binding, err = rebind(call.Deployment, r.today, e.Compensation.Tool)
	if evidence := call.Evidence(e.After, *e.Compensation); evidence != nil && err == nil {
		r.witness, err = r.newWitness(tx.Snapshot, evidence)
	}
	return err
}

// send runs the compensating tool. Requests that it made before get their recorded answers.
func (r *reversal) send(ctx context.Context) (*undo.ReverseFailure, error) {
	_, failed, err := r.session.runReadOnly(ctx, r.today, r.effect.Compensation.Args)
	return failureOf(r.session.sent, failed), err
}

// rebind returns a tool as an earlier deployment had it, but with today's grants, so that
// one that was corrected or taken away counts.
func rebind(then, today *manifest.Deployment, tool string) (manifest.Binding, error) {
	binding, ok := then.Find(tool)
	if !ok {
		return binding, fault.New(fault.NotFound, "there is no tool %q", tool)
	}
	if binding.Database != nil {
		binding, _ = today.Find(tool)
	}
	if binding.Server != nil {
		binding.Server = cmp.Or(today.Server(binding.Server.Name), binding.Server)
	}
	for _, plugin := range today.Manifest.Plugins {
		if plugin.Name == binding.Plugin.Name {
			binding.Plugin.HTTP = plugin.HTTP
			binding.Plugin.State = plugin.State
			binding.Plugin.Files = plugin.Files
			binding.Plugin.Databases = plugin.Databases
		}
	}
	return binding, nil
}

// failureOf looks at the requests as well as at the tool, which may take a refusal for an
// answer. It returns nil if the compensation succeeded.
func failureOf(sent []attempted, toolErr error) *undo.ReverseFailure {
	if i := slices.IndexFunc(sent, attempted.Unknown); i >= 0 {
		return doubtfulReverse(sent[i])
	}
	if n := len(sent); n > 0 && sent[n-1].Outcome == record.Refused {
		return &undo.ReverseFailure{Message: withAnswer(sent[n-1].Exchange), Retry: sent[n-1].retry, After: sent[n-1].after}
	}
	if toolErr != nil {
		return &undo.ReverseFailure{Message: fault.Explain(toolErr)}
	}
	return nil
}

// withAnswer adds the service's own words to the cause of a refusal, which only an operator reads.
func withAnswer(x record.Exchange) string {
	if x.Response == nil || x.Response.Status < http.StatusBadRequest || len(x.Response.Body) <= len("{}") {
		return x.Error
	}
	return x.Error + ": " + printable.Line(x.Response.Text(), 200)
}

func doubtfulReverse(x attempted) *undo.ReverseFailure {
	failure := &undo.ReverseFailure{Message: "it is not known whether the compensation took effect", Retry: x.retry, After: x.after}
	switch {
	case x.Response == nil && !x.retry:
		failure.Message += ", and it is not sent again. Check with the service, then resolve the effect"
	case !x.retry:
		failure.Message += ": " + x.Error + ". Check with the service, then resolve the effect, or compensate it by its id to send the request again"
	case x.Error != "":
		failure.Message += ": " + x.Error
	}
	return failure
}

func (r *reversal) key(index int, x record.Exchange) string {
	name := "reversal/" + strconv.Itoa(index)
	if round := r.effect.Round; round > 0 {
		name = "round/" + strconv.Itoa(round) + "/" + name
	}
	if x.Renewals > 0 {
		name += "/" + strconv.Itoa(x.Renewals)
	}
	return uuid.NewSHA1(r.Effect, []byte(name)).String()
}

func (r *reversal) fence(tx *journal.Tx) error {
	if e, ok := tx.Effect(r.Effect); !ok || !e.Reversible() || tx.P.Hold == nil || tx.P.Hold.ID != r.Holder {
		return errEnded
	}
	return nil
}

func (r *reversal) find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange) {
	e, ok := tx.Effect(r.Effect)
	if !ok || index >= len(e.Reversal) {
		return e, nil
	}
	return e, &e.Reversal[index]
}

func (r *reversal) add(tx *journal.Tx, index int, x record.Exchange) error {
	e, _ := r.find(tx, index)
	if e == nil || index != len(e.Reversal) || index >= maxEffects {
		return errEnded
	}
	e.Reversal = append(e.Reversal, x)
	r.save(tx, e, &x, record.Pending)
	return nil
}

func (*reversal) save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string) {
	u := stepOf(x, "reversal_"+step)
	u.Description = x.Request.Method + " " + x.Request.URL
	process.UpdateEffect(tx, e, u)
}

func (r *reversal) forcesResend(x *record.Exchange) bool {
	return x.Outcome == record.Refused || r.Named && x.Outcome == record.InDoubt && x.Response != nil
}
