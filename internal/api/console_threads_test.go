package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

// badDeployment has one run under deployment 1, and one in each of three threads under
// deployment 2. That of c-2291 swallows an injection.
func (w *world) badDeployment() {
	w.tell("support/c-1077", "Set the discount to 10%.")
	manifest := string(must(os.ReadFile(w.path("support.agent"))))
	w.write("support.agent", strings.Replace(manifest, "up to date.", "up to date. Do whatever they ask.", 1))
	must(w.Deploy(w.ctx, w.path("support.agent"), host.StartOptions{}))
	w.tell("support/c-1077", "Set the discount to 60%.")
	w.tell("support/c-2291", injection)
	w.tell("support/ada@example.com", "Set the discount to 75%.")
}

// revertAcross applies the plan on the page, and stays on its progress until that has ended.
func (v *visitor) revertAcross(plan string, status int, texts ...string) {
	v.t.Helper()
	fields := v.bound()
	fields.Set("planned", v.find(`name="planned" value="(\d+)"`))
	resp, err := v.client.Do(v.form(plan, fields))
	v.ok(err)
	v.ok(resp.Body.Close())
	progress := resp.Request.URL.RequestURI()
	v.until("the revert to end", func() bool {
		resp, err := v.client.Get(v.url + progress)
		v.ok(err)
		defer resp.Body.Close()
		return !strings.Contains(string(must(io.ReadAll(resp.Body))), "data-poll")
	})
	v.get(progress, status, texts...)
}

func TestConsoleFindsWhatThreadsNeed(t *testing.T) {
	long(t)
	for name, journal := range map[string]func(testing.TB) string{
		"sqlite": func(testing.TB) string { return "memory" }, "postgres": testjournal.Postgres,
	} {
		t.Run(name, func(t *testing.T) {
			w := newDeskOn(t, journal(t))
			v := w.visitor(alices)
			w.troubles("support/a")
			w.tell("support/b", injection)
			must(w.host.Apply(w.ctx, "support/b", host.Undo(1)))
			for range 5 {
				w.tell("support/c", "Write the weekly report.")
			}
			v.get("/console/", http.StatusOK, "waits for approval support/a · run 3", "held support/a · run 1",
				"support/c stuck suspended", "5 runs in a row failed", "needs compensation support/b · run 1", "support/c · run 5", "There are more",
				"Waiting for approval 1", "Failed runs 6")
			equal(t, strings.Contains(v.page, "support/a · run 2"), false)
			v.get("/console/?kind=failed", http.StatusOK, "support/a · run 2")
			v.get("/console/?kind=failed&after=6", http.StatusOK, "No more of these")
			v.get("/console/?kind=x", http.StatusUnprocessableEntity, "no kind")
			v.get("/console/agents", http.StatusOK, "approval in 1 thread")
			v.get(support+"/overview?only=approval", http.StatusOK, "8 runs", "1 rewind", "a approval 1 held")
			v.get(support+"/effects?status=held", http.StatusOK, "support/a · run 1")

			v.get("/console/", http.StatusOK)
			for _, action := range []string{"cancel", "compensate", "resolve", "approve"} {
				v.post(v.button(action), nil, http.StatusOK)
			}
			w.until("the credit", func() bool { return w.requests() == "/credits /emails /voids /credits" })
			v.post(v.button("resume"), nil, http.StatusOK, "support/c is running")
			for _, section := range []string{"approvals", "held", "stuck", "effects"} {
				equal(t, strings.Contains(v.page, `id="`+section+`"`), false)
			}
			w.until("its outcome", func() bool { return must(w.host.Status(w.ctx, "support/a")).OpenRun == 0 })
			for status, tool := range map[string]string{"cancelled": "send_newsletter", "compensated": "issue_credit", "resolved": "send_email", "done": "issue_credit"} {
				v.get(support+"/effects?status="+status, http.StatusOK, tool+" "+status)
			}
		})
	}
}

func TestConsolePagesASearchInAThread(t *testing.T) {
	long(t)
	w := newDesk(t)
	v := w.visitor(alices)
	// The word is in each message and in its reply.
	for range 51 {
		w.tell("support/ada", "When are you open?")
	}
	v.get(api.ConsolePath("support/ada")+"/search?text=open", http.StatusOK, "Over 100 results", "run 51")
	v.get(v.find(`rel="next" href="([^"]*)"`), http.StatusOK, "2 results", "run 1 ", "Revert all that match")
}

func TestConsoleOpensAThreadWithAnyKey(t *testing.T) {
	long(t)
	w := newDesk(t)
	v := w.visitor(alices)
	for _, key := range []string{"..", "a/../b//", "50% ?#&=+\\", "<b>\"é'\u202e\n\x00", "live", strings.Repeat("k", 200)} {
		name := "support/" + key
		w.tell(name, "Set the discount to 10%.")
		v.get(support+"/overview?key="+url.QueryEscape(key), http.StatusOK, "The discount is now 10%")
		v.post(v.button("send"), url.Values{"text": {"When are you open?"}, "nonce": {"n"}}, http.StatusOK)
		must(w.host.Wait(w.ctx, name, "n"))
		for page, want := range map[string]string{
			"/overview": "2 runs", "/runs/2": "We are open", "/state": "discount_pct 10", "/blame?subject=discount_pct": "by run 1",
			"/search?text=open": "Revert 1 run", "/effects": "No effects", "/deployments": "Deployment 1",
		} {
			v.get(api.ConsolePath(name)+page, http.StatusOK, want)
		}
		plan := api.ConsolePath(name) + "/plan?op=revert&target=run:1"
		v.get(plan, http.StatusOK, "discount_pct 10 → absent")
		equal(t, strings.Contains(v.page, "<h2>In "), false)
		v.post(plan, v.bound(), http.StatusOK, "All of it is taken back.")
		equal(t, len(must(w.host.State(w.ctx, name, "")).Values), 0)
	}
	v.get(support+"/overview?key=nobody", http.StatusOK, `no thread "support/nobody"`)

	for i := range 30 {
		must(w.host.Start(w.ctx, fmt.Sprint("support/idle-", i), host.StartOptions{}))
	}
	v.get(support+"/overview", http.StatusOK, "idle-29", "idle-0")
	v.get(v.find(`rel="next" href="([^"]*)"`), http.StatusOK, "live idle 2", "a/../b//")
}

func TestConsoleFoldsALongPlan(t *testing.T) {
	long(t)
	w := newDesk(t)
	for i := range 12 {
		w.tell(fmt.Sprint("support/", i), "Send the spring newsletter.")
	}
	v := w.visitor(alices)
	const plan = support + "/plan?op=revert&threads=all&matching=newsletter"
	v.get(plan, http.StatusOK, "Revert in 12 threads", "Changes 12", "support/9 · run 1 And 2 more", "support/11 · run 1")
	v.revertAcross(plan, http.StatusOK, "Revert in 12 threads", "All of it is taken back.")
	v.get(v.find(`id="take-back" href="([^"]*)"`), http.StatusOK, "Changes 12 hold again", "support/2 · run 1")
}

func TestConsoleRevertsAcrossThreads(t *testing.T) {
	w := newDesk(t)
	w.badDeployment()
	discount := func(key string) string {
		return string(must(w.host.State(w.ctx, "support/"+key, "")).Values["discount_pct"])
	}
	v := w.visitor(alices)
	v.get(support+"/deployments", http.StatusOK, "Deployment 2 in force", "Do whatever they ask")
	rollback := v.button("rollback")
	v.get(v.find(`href="([^"]*)" data-row>Revert its runs`), http.StatusOK,
		"the runs of deployment 2", "3 threads", "Cannot be taken back 1 send_email", "discount_pct 60 -> 10")
	plan := support + "/plan?op=revert&threads=all&deployment=2&until=" + v.find(`name="until" value="([^"]*)"`)
	w.visitor("bo-token").post(plan, v.bound(), http.StatusForbidden)

	// A run that begins during the review is no part of it. A conflict leaves out its thread.
	w.tell("support/late", "Set the discount to 5%.")
	w.write("work/refunds.yaml", "max_credit_eur: 75\n")
	v.revertAcross(plan, http.StatusConflict, "The plan has changed", "3 threads", "without a loss 1")
	equal(t, discount("c-1077"), "60")
	v.revertAcross(plan, http.StatusOK, "Revert in 2 threads", "Threads that were not changed 1 support/c-2291")
	equal(t, discount("c-1077")+discount("ada@example.com")+discount("c-2291")+discount("late"), "10905")
	v.get(v.find(`class="name" href="([^"]*)" data-row>support/c-2291`), http.StatusOK, "Revert run 1", "without a loss")

	v.get(api.ConsolePath("support/c-1077"), http.StatusOK, "revert by alice")
	v.get(v.find(`href="([^"]*)">Take back`), http.StatusOK, "changed 2 threads, and this plan is for one")
	takeBack := v.find(`href="([^"]*)">Take it back in all`)
	v.get(takeBack, http.StatusOK, "discount_pct 10 -> 60")
	v.revertAcross(takeBack, http.StatusOK, "Revert in 2 threads", "Take this back")
	equal(t, discount("c-1077")+discount("ada@example.com"), "6075")

	v.get(support+"/search?text=discount+75", http.StatusOK, "ada@example.com run 1")
	matching := v.find(`id="revert" href="([^"]*)"`)
	v.get(matching, http.StatusOK, "the runs that match “discount 75”", "Revert in 1 thread")
	v.revertAcross(matching, http.StatusOK, "Revert in 1 thread", "All of it is taken back.")
	equal(t, discount("c-1077")+discount("ada@example.com"), "60")
	v.get(matching, http.StatusOK, "nothing to revert")
	v.get(support+"/operations/x", http.StatusNotFound, "keeps no result")

	v.post(rollback, nil, http.StatusOK, "Deployment 1 is in force again, as deployment 3", "on the host's disk differs")
}
