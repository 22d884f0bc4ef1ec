package console

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// apiRoutes gives, for each thing that a button can do, the route of the API that does the
// same. That route decides which tokens may.
var apiRoutes = map[string]string{
	"send":       "/messages",
	"retry":      "/retry",
	"approve":    "/approvals/{id}/approve",
	"deny":       "/approvals/{id}/deny",
	"release":    "/effects/{id}/release",
	"cancel":     "/effects/{id}/cancel",
	"compensate": "/effects/{id}/compensate",
	"resolve":    "/effects/{id}/resolve",
	"suspend":    "/suspend",
	"resume":     "/resume",
	"start":      "/start",
	"rollback":   "/rollback",
	"clear":      "/alarms/{tool}/clear",
	"rewind":     "/rewind",
	"revert":     "/revert",
}

func (v *visit) permit(action string) error {
	route, ok := apiRoutes[action]
	if !ok {
		return v.notFound()
	}
	return server.Permit(v.session.token, http.MethodPost, route)
}

func (v *visit) actor() string { return cmp.Or(v.session.token.Name, "console") }

// act does what a button asks for, and goes back to the button's page, which says what
// came of it.
func (v *visit) act() error {
	action := v.r.PathValue("action")
	if err := v.permit(action); err != nil {
		return err
	}
	if action == "send" {
		return v.send()
	}
	outcome, err := v.perform(action)
	if err == nil {
		v.record()
	} else {
		outcome = v.refusal(err)
	}
	v.session.notice.Store(outcome)
	return v.redirect(v.r.Form.Get("back"))
}

// send leaves an error on a page of its own, so that going back finds the text still typed.
func (v *visit) send() error {
	if _, err := v.host.Send(v.ctx, v.name, v.text("text"), v.r.Form.Get("nonce")); err != nil {
		return err
	}
	return v.redirect(api.ConsolePath(v.name))
}

func (v *visit) perform(action string) (*notice, error) {
	h, id := v.host, v.r.Form.Get("id")
	by := service.Settlement{Actor: v.actor(), Note: v.text("note")}
	control := service.ControlOptions{Actor: v.actor()}
	done := &notice{Tone: "good"}
	var err error
	switch action {
	case "approve":
		done.Text = "Approved. The call goes ahead."
		err = h.Approve(v.ctx, v.name, id, by)
	case "deny":
		done.Text = "Denied. The model is told so."
		err = h.Deny(v.ctx, v.name, id, by)
	case "clear":
		done.Text = "The tool runs unasked again. The calls that already wait go on waiting."
		_, err = h.ClearAlarm(v.ctx, v.name, id, by)
	case "retry":
		done.Text = "The event is queued again."
		_, err = h.Retry(v.ctx, v.name, id, v.actor())
	case "release":
		return settled(h.Release(v.ctx, v.name, []string{id}, by))
	case "cancel":
		return settled(h.Cancel(v.ctx, v.name, []string{id}, by))
	case "compensate":
		return settled(h.Compensate(v.ctx, v.name, service.Selection{IDs: []string{id}, Conflicts: v.r.Form.Get("conflicts")}, by))
	case "resolve":
		return settled(h.Resolve(v.ctx, v.name, []string{id}, by))
	case "suspend":
		return moved(h.Suspend(v.ctx, v.name, control))
	case "resume":
		return moved(h.Resume(v.ctx, v.name, control))
	case "start":
		return moved(h.Start(v.ctx, v.name, service.StartOptions{Actor: v.actor()}))
	case "rollback":
		return v.rollback()
	default:
		err = v.notFound()
	}
	return done, err
}

func (v *visit) rollback() (*notice, error) {
	to, err := v.number("id")
	if err != nil {
		return nil, err
	}
	status, err := v.host.Rollback(v.ctx, v.name, to, v.actor())
	return &notice{
		Tone: "good", Text: fmt.Sprintf("Deployment %d is in force again, as deployment %d.", to, status.Deployment),
		Details: []string{"It holds from each thread's next run on. What earlier runs did stands until you revert them."},
	}, err
}

func moved(s service.Status, err error) (*notice, error) {
	return &notice{Tone: "good", Text: fmt.Sprintf("%s is %s.", s.Name, s.State)}, err
}

func settled(effects []journal.Effect, err error) (*notice, error) {
	n := &notice{Tone: "good", Text: "The ledger now says:"}
	n.addEffects(effects)
	return n, err
}

// addEffects says how effects stand, and warns if one still needs a person.
func (n *notice) addEffects(effects []journal.Effect) {
	for _, e := range effects {
		detail := fmt.Sprintf("%s of run %d: %s", e.Tool, e.Run, words(e.Status))
		why := cmp.Or(e.Error, e.Note)
		if tone(e.Status) == "bad" && why != "" {
			detail += " (" + why + ")"
		}
		n.Details = append(n.Details, detail)
		if tone(e.Status) == "bad" || tone(e.Status) == "warn" {
			n.Tone = "warn"
		}
	}
}

func (v *visit) refusal(err error) *notice {
	f := v.explain(err)
	n := &notice{Tone: "bad", Text: sentence(f.Message)}
	if f.Hint != "" {
		n.Details = []string{f.Hint}
	}
	return n
}

// record journals a request that changed its process.
func (v *visit) record() {
	server.RecordChange(v.host, v.r, v.config.Logger, server.Change{Name: v.name, Actor: v.actor(), Status: http.StatusSeeOther})
}
