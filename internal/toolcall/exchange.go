package toolcall

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// maxSends is how often one attempt at a call sends a request that the service
	// is known to act on once.
	maxSends    = 3
	resendAfter = 250 * time.Millisecond
	maxResend   = 5 * time.Second
)

// book is where a call's requests are recorded: as effects of their own, or as the
// reversal of one. Index counts the call's requests that are effects.
type book interface {
	// key returns the request's Idempotency-Key.
	key(index int) string
	// fence fails once the call may no longer send anything.
	fence(tx *journal.Tx) error
	find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange)
	add(tx *journal.Tx, index int, x record.Exchange) error
	// save journals a step of a request that find returned.
	save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string)
	// again reports whether a recorded request may leave again, grants aside.
	again(x *record.Exchange) bool
}

// HTTP makes a request. An effect is durable before it leaves, and a retried call
// gets the recorded response instead of sending it again.
func (s *sandbox) HTTP(ctx context.Context, req egress.Request) (resp egress.Response, err error) {
	permit, err := s.env.Egress.Authorize(s.Plugin.HTTP, req)
	if err != nil {
		return resp, err
	}
	if permit.Effect {
		s.sent++
		resp, err = s.effect(ctx, s.sent-1, permit)
	} else {
		resp, err = s.env.Egress.Send(ctx, permit, "")
	}
	if err == nil {
		s.last = &resp
	}
	return resp, err
}

func (s *sandbox) effect(ctx context.Context, index int, permit egress.Permit) (egress.Response, error) {
	for sends := 1; ; sends++ {
		x, send, err := s.admit(ctx, index, permit)
		if err == nil && send {
			x, err = s.dispatch(ctx, index, permit)
		}
		if err != nil {
			return egress.Response{}, err
		}
		wait := resendAfter
		if x.Response != nil {
			wait = max(wait, egress.RetryAfter(*x.Response))
		}
		if !send || !x.Unknown() || !honoured(x, permit) || s.reversing || sends == maxSends || wait > maxResend {
			return answer(x)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return egress.Response{}, ctx.Err()
		}
	}
}

func answer(x record.Exchange) (egress.Response, error) {
	switch {
	case x.Response != nil:
		return *x.Response, nil
	case x.Unknown():
		return egress.Response{}, fault.New(fault.InvalidState, "it is not known whether the request took effect: %s", x.Error).
			WithHint("Do not repeat it. An operator has to check with the service, and resolve it.")
	}
	return egress.Response{}, fault.New(fault.InvalidState, "%s", x.Error)
}

// honoured reports whether the service would still know the request's key.
func honoured(x record.Exchange, permit egress.Permit) bool {
	return time.Since(x.Sent) < permit.Idempotent
}

func fingerprint(req egress.Request) string {
	// Headers often hold a time or a nonce, and leave the request's meaning the same.
	return tree.Hash(fmt.Appendf(nil, "%s %s\n%s", req.Method, req.URL, req.Body))
}

// admit returns the request's record, and whether it is to be sent now.
func (s *sandbox) admit(ctx context.Context, index int, permit egress.Permit) (x record.Exchange, send bool, err error) {
	var refused error
	err = s.change(ctx, func(tx *journal.Tx) error {
		if err := s.book.fence(tx); err != nil {
			return err
		}
		x, send = record.Exchange{
			Request: permit.Request, Host: permit.Host, Fingerprint: fingerprint(permit.Request),
			Sent: time.Now().UTC(), Sends: 1, Outcome: record.Pending,
		}, true
		e, known := s.book.find(tx, index)
		switch {
		case known == nil:
			// A refusal still commits, for the event that reports it.
			refused = s.book.add(tx, index, x)
		case known.Outcome == record.Refused && s.book.again(known):
			*known = x
			s.book.save(tx, e, known, "resent")
		case known.Fingerprint != x.Fingerprint:
			return fault.New(fault.InvalidState, "the call was tried again, and made another request than the first time, which was not sent").
				WithHint("The first, %s %s, is in the ledger.", known.Request.Method, known.Request.URL)
		case known.Unknown() && e.Stands() && (honoured(*known, permit) || s.book.again(known)):
			known.Outcome, known.Sends = record.Pending, known.Sends+1
			s.book.save(tx, e, known, "resent")
		default:
			if known.Outcome == record.Pending {
				known.Outcome, known.Error = record.InDoubt, "the worker stopped before the service's answer was recorded"
				s.book.save(tx, e, known, record.InDoubt)
			}
			x, send = *known, false
		}
		return nil
	})
	return x, send, errors.Join(err, refused)
}

// dispatch sends a request and records its outcome. Both go on if the call ends
// first: an outcome that arrives late is better than a doubt.
func (s *sandbox) dispatch(ctx context.Context, index int, permit egress.Permit) (record.Exchange, error) {
	type recorded struct {
		x   record.Exchange
		err error
	}
	done := make(chan recorded, 1)
	s.env.Go(func(lifetime context.Context) {
		sending, cancel := context.WithTimeout(lifetime, max(egress.DefaultTimeout, s.Plugin.Limits.Timeout))
		defer cancel()
		resp, err := s.env.Egress.Send(sending, permit, s.book.key(index))
		x, err := s.record(lifetime, index, resp, err)
		done <- recorded{x, err}
	})
	select {
	case r := <-done:
		return r.x, s.own(r.err)
	case <-ctx.Done():
		return record.Exchange{}, ctx.Err()
	}
}

// record holds the only copy of an outcome, so it outlasts a short outage.
func (s *sandbox) record(lifetime context.Context, index int, resp egress.Response, sendErr error) (x record.Exchange, err error) {
	const patience, pause = time.Minute, 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.WithoutCancel(lifetime), patience)
	defer cancel()
	for {
		err = s.env.Store.Write(ctx, s.name, func(tx *journal.Tx) error {
			e, known := s.book.find(tx, index)
			if known == nil {
				return fault.New(fault.Corrupt, "a request that has left is not in the ledger")
			}
			if known.Unknown() {
				judge(known, s.Rules, resp, sendErr)
				s.book.save(tx, e, known, known.Outcome)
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

// judge fills in what came of a request.
func judge(x *record.Exchange, rules manifest.Tool, resp egress.Response, sendErr error) {
	left := true
	x.Response, x.Error = &resp, refusal(rules, resp)
	if failure, ok := errors.AsType[*egress.SendError](sendErr); ok {
		x.Response, x.Error, resp.Status, left = nil, failure.Message, failure.Status, failure.Left
	}
	switch {
	case x.Sends > 1 && (!left || busy(resp.Status) || resp.Status == http.StatusUnauthorized || resp.Status == http.StatusForbidden):
		// This says nothing of the earlier send.
		x.Outcome = record.InDoubt
	case !left:
		x.Outcome = record.Refused
	case resp.Status == 0 || resp.Status >= http.StatusInternalServerError:
		x.Outcome = record.InDoubt
	case resp.Status >= http.StatusBadRequest || x.Response != nil && x.Error != "":
		x.Outcome = record.Refused
	default:
		x.Outcome = record.Done
	}
}

// busy reports a status that asks for the same request later.
func busy(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests
}

// refusal says why a response is not a success, or returns "".
func refusal(rules manifest.Tool, resp egress.Response) string {
	if resp.Status >= http.StatusBadRequest {
		return fmt.Sprintf("the service answered %d", resp.Status)
	}
	return egress.Refusal(rules.Success, resp)
}
