package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// maxSends is how often one attempt at a call sends a request.
	maxSends    = 3
	resendAfter = 250 * time.Millisecond
	maxResend   = 5 * time.Second
	// maxEffects is how many effects one call can have.
	maxEffects = 1000
)

// ledger is where a session's requests are recorded: as effects of their own, as those of a
// held call, or as the reverse of an effect. Index counts the requests that are effects.
type ledger interface {
	// key returns a request's idempotency key.
	key(index int, x record.Exchange) string
	// fence fails once the session may no longer send anything.
	fence(tx *journal.Tx) error
	find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange)
	add(tx *journal.Tx, index int, x record.Exchange) error
	// save journals a step of a request that find returned.
	save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string)
	// forcesResend reports whether a recorded request is to be sent again although it was
	// refused, or its key does not make that safe.
	forcesResend(x *record.Exchange) bool
}

// outgoing is a request that may change the world, as an executor hands it to the ledger.
type outgoing struct {
	request record.Request
	host    string
	// keyLife is how long the service remembers an idempotency key.
	keyLife time.Duration
	// timeout is how long send may need, if that is longer than the plugin's limit.
	timeout time.Duration
	send    func(ctx context.Context, key string) answer
}

func (o outgoing) knowsKey(x record.Exchange) bool { return time.Since(x.Sent) < o.keyLife }

func (o outgoing) fingerprint() string {
	// Headers often hold a time or a nonce, and leave the request's meaning the same.
	return tree.Hash(fmt.Appendf(nil, "%s %s\n%s", o.request.Method, o.request.URL, o.request.Body))
}

// exchange returns the record of a request that is about to leave for the first time.
func (o outgoing) exchange() record.Exchange {
	return record.Exchange{Request: o.request, Host: o.host, Fingerprint: o.fingerprint(), Sent: time.Now().UTC(), Sends: 1, Outcome: record.Pending}
}

// attempted is a request as this session left it, and whether another attempt may help.
type attempted struct {
	record.Exchange
	retry bool
	after time.Duration
}

// effect makes a request that is durable before it leaves. A call that is tried again gets
// the recorded outcome instead of sending the request twice.
func (s *session) effect(ctx context.Context, out outgoing) (record.Exchange, error) {
	if s.ledger == nil {
		return record.Exchange{}, fault.New(fault.WriteDenied, "%s may not change anything, and %s %s would", s.readOnly, out.request.Method, out.request.URL).
			WithHint("If that request only reads, list it under read_only in its grant or server.")
	}
	index := len(s.sent)
	s.sent = append(s.sent, attempted{})
	_, reversing := s.ledger.(*reversal)
	for sends := 1; ; sends++ {
		x, send, err := s.admit(ctx, index, out, sends > 1)
		var a answer
		if err == nil && send {
			x, a, err = s.dispatch(ctx, index, out, x)
		}
		if err != nil {
			if send && ctx.Err() != nil {
				// The tool's time ran out, and the request is still on its way.
				s.sent[index] = attempted{Exchange: x, retry: out.knowsKey(x)}
			}
			return x, err
		}
		retry := send && worthResending(a, x.Outcome, out.knowsKey(x))
		s.sent[index] = attempted{Exchange: x, retry: retry, after: a.after}
		// The model decides what to do about a refusal, unless the service asks for a retry. A
		// reverse is tried again as a whole.
		if !retry || !x.Unknown() && a.retry == nil || reversing || sends == maxSends || a.after > maxResend {
			return x, nil
		}
		select {
		case <-time.After(max(resendAfter, a.after)):
		case <-ctx.Done():
			return x, ctx.Err()
		}
	}
}

// admit returns a request's record, and whether it is to be sent now. Again asks for that
// although the request was refused.
func (s *session) admit(ctx context.Context, index int, out outgoing, again bool) (x record.Exchange, send bool, err error) {
	var refused error
	err = s.write(ctx, func(tx *journal.Tx) error {
		if err := s.ledger.fence(tx); err != nil {
			return err
		}
		send = true
		x = out.exchange()
		e, known := s.ledger.find(tx, index)
		switch {
		case known == nil:
			// A refusal still commits, for the event that reports it.
			refused = s.ledger.add(tx, index, x)
			return nil
		case known.Outcome == record.Refused && (again || s.ledger.forcesResend(known)):
			x.Renewals = known.Renewals
			if !known.Busy {
				// Under the old key, a service that keeps its answers would repeat the refusal.
				x.Renewals++
			}
			*known = x
			s.ledger.save(tx, e, known, "resent")
		case known.Fingerprint != x.Fingerprint:
			return fault.New(fault.InvalidState, "the call was tried again, and made another request than the first time, which was not sent").
				WithHint("The first, %s %s, is in the ledger.", known.Request.Method, known.Request.URL)
		case known.Unknown() && e.Stands() && (out.knowsKey(*known) || s.ledger.forcesResend(known)):
			known.Outcome, known.Sends = record.Pending, known.Sends+1
			s.ledger.save(tx, e, known, "resent")
		case known.Outcome == record.Pending:
			send = false
			known.Outcome, known.Error = record.InDoubt, "the worker stopped before the service's answer was recorded"
			s.ledger.save(tx, e, known, record.InDoubt)
		default:
			send = false
		}
		x = *known
		return nil
	})
	err = errors.Join(err, refused)
	return x, send && err == nil, err
}

// dispatch sends a request and records its outcome. Both go on if the call ends first: an
// outcome that arrives late is better than a doubt.
func (s *session) dispatch(ctx context.Context, index int, out outgoing, x record.Exchange) (record.Exchange, answer, error) {
	var result struct {
		x   record.Exchange
		a   answer
		err error
	}
	done := make(chan struct{})
	s.env.Go(func(lifetime context.Context) {
		defer close(done)
		sending, cancel := context.WithTimeout(tracing.Under(lifetime, tracing.Parent(ctx)), max(egress.DefaultTimeout, s.Plugin.Limits.Timeout, out.timeout))
		defer cancel()
		result.a = out.send(sending, s.ledger.key(index, x))
		result.x, result.err = s.record(lifetime, index, result.a)
	})
	select {
	case <-done:
		return result.x, result.a, s.noteIfTransient(result.err)
	case <-ctx.Done():
		return x, answer{}, ctx.Err()
	}
}

// record holds the only copy of an outcome, so it outlasts a short outage.
func (s *session) record(lifetime context.Context, index int, a answer) (x record.Exchange, err error) {
	const patience, pause = time.Minute, 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.WithoutCancel(lifetime), patience)
	defer cancel()
	for {
		err = s.env.Store.Write(ctx, s.name, func(tx *journal.Tx) error {
			e, known := s.ledger.find(tx, index)
			if known == nil {
				return fault.New(fault.Corrupt, "a request that has left is not in the ledger")
			}
			if known.Unknown() {
				a.applyTo(known)
				s.ledger.save(tx, e, known, known.Outcome)
			}
			x = *known
			return nil
		})
		if !fault.Transient(err) || ctx.Err() != nil || lifetime.Err() != nil {
			return x, err
		}
		time.Sleep(pause)
	}
}

// stepOf returns the entry for a step of a request.
func stepOf(x *record.Exchange, step string) record.EffectUpdate {
	u := record.EffectUpdate{Step: step}
	if x.Outcome == record.Pending {
		return u
	}
	u.Note = x.Error
	if x.Response != nil {
		u.HTTPStatus = x.Response.Status
	}
	return u
}
