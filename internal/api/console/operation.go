package console

import (
	"cmp"
	"context"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// maxReverts is how many operations across threads the console follows.
const maxReverts = 100

// revert is an operation across threads that this console has asked for. It can take longer than
// a browser waits. Its result is in the journal, so only an error is kept here.
type revert struct{ failure atomic.Pointer[error] }

func (v *visit) applyAcross(c choices, op host.Operation) error {
	if op.RequestID == "" {
		return fault.New(fault.MissingField, "nonce is missing").WithHint("Review the plan, and apply it from its page.")
	}
	id, _, err := v.host.ThreadsChanged(v.ctx, v.name, op.RequestID)
	if err != nil {
		return err
	}
	r := new(revert)
	v.reverts.Add(id, r)
	ctx, cancel := server.UntilClosed(context.WithoutCancel(v.ctx), v.config.Closing)
	go func() {
		defer cancel()
		ctx, stop := context.WithTimeout(ctx, sessionLife)
		defer stop()
		if _, err := v.host.Apply(ctx, v.name, op); err != nil {
			r.failure.Store(&err)
			return
		}
		v.record()
	}()
	query := c.query()
	query.Set("planned", cmp.Or(v.r.Form.Get("planned"), "0"))
	return v.redirect(operationLink(v.name, id) + "?" + query.Encode())
}

func operationLink(name, id string) string { return link(name, "operations/"+url.PathEscape(id)) }

// operationPage is the result of an operation, or how far one across threads has got.
type operationPage struct {
	ID string
	// Review is nil until the operation has ended.
	Review *review.Review
	// Again is the address of the plan that led here, if the page's own address has it.
	Again string
	// Changed counts the threads that it has changed, and Planned those of the plan that was read.
	Changed, Planned int64
	// Across says that this is the page of the whole, and not of one thread's part.
	Across bool
}

func (v *visit) operation() (err error) {
	body := operationPage{ID: v.r.PathValue("id")}
	if body.Planned, err = v.number("planned"); err != nil {
		return err
	}
	asked, unknown := v.choices()
	if unknown == nil {
		body.Again = asked.link(v.name)
	}
	if v.name != service.Project {
		if _, body.Changed, err = v.host.ThreadsChanged(v.ctx, record.AgentOf(v.name), body.ID); err != nil {
			return err
		}
	}
	status, err := v.host.Status(v.ctx, v.name)
	if err != nil {
		return err
	}
	result, err := v.host.Operation(v.ctx, v.name, body.ID)
	// The agent's own part is in the journal before the whole is.
	body.Across = err == nil && result.TargetEntryID == ""
	switch {
	case asked.AllThreads && !body.Across:
		if r, ok := v.reverts.Get(body.ID); ok && r.failure.Load() != nil {
			return v.showUnapplied(asked, *r.failure.Load())
		}
	case err != nil:
		return err
	default:
		body.Review = new(review.OfResult(status.Name, result, time.Now()))
	}
	v.show(page{Template: "operation", Title: "Result", Process: &status, Body: body})
	return nil
}

// outcomes holds the colour and the word of each way in which an operation can end.
var outcomes = map[review.Outcome]struct{ Tone, Word string }{
	review.Complete: {"good", "all taken back"},
	review.Partial:  {"warn", "some still stands"},
	review.Refused:  {"bad", "refused"},
}

// sectionTone returns the colour of a section of a review.
func sectionTone(section review.Section) string {
	switch section.Kind {
	case review.Lasting, review.Failed, review.Unchanged, review.Conflicts:
		return "bad"
	case review.Marked, review.Waiting, review.Left, review.Unseen, review.Passed:
		return "warn"
	default:
		return ""
	}
}
