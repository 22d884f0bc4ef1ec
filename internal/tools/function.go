package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file has the host ask a client's program to run a function: a reverse, a read, or a call
// that was held. The journal is the queue, so any host and any replica will do.

const (
	workPoll = 25 * time.Millisecond
	// pingPatience is how long a client that was seen lately has to show that it is still there.
	pingPatience = 3 * time.Second
)

// runFunction is the executor of a client's function.
func runFunction(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	send := func(ctx context.Context, key string) answer {
		work := journal.Work{ID: uuid.New(), Tool: s.Tool.Name, Args: args, Key: key, Thread: record.Plain(s.facts["thread"])}
		return s.env.askClient(ctx, s.name, work, journal.WorkOffered, s.Function.Timeout)
	}
	if s.Function.ReadOnly {
		a := send(ctx, "")
		if a.verdict != accepted {
			return nil, fault.New(fault.InvalidState, "%s", a.why)
		}
		if string(a.response.Body) == "null" {
			s.readStatus = http.StatusNotFound
		}
		return a.response.Body, nil
	}
	request := functionRequest(s.Tool.Name, args)
	x, err := s.effect(ctx, outgoing{request: request, timeout: s.Function.Timeout + 2*journal.WorkOffered, send: send})
	switch {
	case err != nil:
		return nil, err
	case x.Unknown():
		return nil, inDoubt(x.Error)
	case x.Outcome != record.Done:
		return nil, fault.New(fault.InvalidState, "%s", x.Error)
	}
	return x.Response.Body, nil
}

func functionRequest(tool string, args json.RawMessage) record.Request {
	return record.Request{Method: "CALL", URL: tool, Body: withSortedKeys(args)}
}

// cutShort matches the classes of error with which a function may have ended after it had acted.
var cutShort = lazy.Regexp(`(?i)time(d)?out|connection|cancel|interrupt|exit|disconnect|protocol|network|transport|urlerror|incomplete`)

// judgeFunction says what came of one call. Any other error is the function's word that it failed.
func judgeFunction(returned journal.Returned) answer {
	switch {
	case returned.Error == "":
		return answer{verdict: accepted, response: &record.Response{Body: []byte(cmp.Or(string(returned.Result), "null"))}}
	case slices.ContainsFunc(returned.ErrorTypes, cutShort().MatchString), returned.ErrorStatus >= http.StatusInternalServerError:
		return answer{verdict: unclear, why: returned.Error}
	}
	return answer{verdict: reported, why: returned.Error}
}

// askClient offers work for a time, and then waits for its answer for as long as it may run.
func (env *Env) askClient(ctx context.Context, name string, work journal.Work, offered, running time.Duration) answer {
	write := func(change func(*journal.Tx)) error {
		return env.Store.Write(context.WithoutCancel(ctx), name, func(tx *journal.Tx) error {
			change(tx)
			return nil
		})
	}
	// Work that is left behind can no longer be taken, and is deleted with later work.
	defer func() { _ = write(func(tx *journal.Tx) { tx.ForgetWork(work.ID) }) }()
	if err := write(func(tx *journal.Tx) { tx.PostWork(work) }); err != nil {
		return answer{verdict: unclear, why: "the journal failed: " + fault.Explain(err)}
	}
	returned := env.awaitAnswer(ctx, name, work.ID, offered)
	if returned == nil {
		withdrawn := false
		if err := write(func(tx *journal.Tx) { withdrawn = tx.WithdrawWork(work.ID) }); err == nil && withdrawn {
			return answer{verdict: notSent, why: "no replica of the agent's program took " + work.Tool}
		}
		returned = env.awaitAnswer(ctx, name, work.ID, running)
	}
	if returned == nil {
		return answer{verdict: unclear, why: "the agent's program took " + work.Tool + ", and did not answer"}
	}
	return judgeFunction(*returned)
}

func (env *Env) awaitAnswer(ctx context.Context, name string, id uuid.UUID, patience time.Duration) (returned *journal.Returned) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := workPoll; returned == nil && undo.Sleep(ctx, pause) == nil; pause = min(pause+workPoll, time.Second) {
		// A read that fails is made again.
		_ = env.Store.Read(ctx, name, func(tx *journal.Tx) error {
			returned = tx.WorkAnswer(id)
			return nil
		})
	}
	return returned
}

// ClientAnswers reports whether a replica of an agent's program is there to take work.
func (env *Env) ClientAnswers(ctx context.Context, name string) bool {
	seen := false
	err := env.Store.Read(ctx, name, func(tx *journal.Tx) error {
		seen = tx.ClientConnected()
		return nil
	})
	ping := journal.Work{ID: uuid.New(), Args: json.RawMessage("{}")}
	return err == nil && seen && env.askClient(ctx, name, ping, pingPatience, pingPatience).verdict == accepted
}
