package api_test

import (
	"encoding/json"
	"html"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/cli/chat"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
)

func TestATokenForOneAgentReachesNoOther(t *testing.T) {
	long(t)
	w := newDesk(t)
	w.install("other.agent", "name: other\nmodel: scripted:model.yaml\n")
	w.tell("other/k", "Repeat: the quokka")
	var description struct{ Paths map[string]map[string]any }
	w.ok(json.Unmarshal(must(os.ReadFile("server/openapi.json")), &description))
	fill := strings.NewReplacer("{name}", "other", "{key}", "k")
	for path, methods := range description.Paths {
		for method := range methods {
			if !strings.Contains(path, "{name}") || method == "parameters" {
				continue
			}
			aimed := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(fill.Replace(path), "1")
			w.expect("desk-token", strings.ToUpper(method), aimed, "{}", http.StatusForbidden)
		}
	}
	scoped := api.NewClient(w.url, "desk-token")
	equal(t, len(must(scoped.Processes(w.ctx))), 1)
	must(scoped.Ask(w.ctx, "support/k", "When are you open?"))
	w.expect("desk-token", "POST", "/api/v1/processes/support/fork", `{"at":"now","name":"other2"}`, http.StatusForbidden)

	w.tell("other", "Write the weekly report.")
	v := w.visitor("desk-token")
	equal(t, strings.Contains(v.page, "other"), false)
	v.get("/console/agents", http.StatusOK, "support")
	equal(t, strings.Contains(v.page, "p/other"), false)
	v.get("/console/p/other/search?text=quokka", http.StatusForbidden)
	v.post("/console/p/other/do/suspend", nil, http.StatusForbidden)
}

func TestEveryPlaceShowsTheSameFactsOfAPlanAndItsResult(t *testing.T) {
	long(t)
	w := newDesk(t)
	w.incident()
	v := w.visitor(alices)
	// inAll holds a review against the terminal, Temporal's UI, and what the console and the chat have shown.
	inAll := func(r review.Review, console, chatted string) {
		var terminal strings.Builder
		render.New(&terminal).Review(r)
		render.New(&terminal).Verdict(r)
		facts := []string{r.Verdict}
		for _, section := range r.Sections {
			for _, row := range section.Rows {
				if section.Kind != review.Later {
					facts = append(facts, section.Heading, row.Subject)
				}
			}
		}
		equal(t, len(facts) > 10, true)
		for _, shown := range []string{terminal.String(), page.Review(&record.Process{Name: "support"}, r).Page, html.UnescapeString(console), chatted} {
			holds(t, shown, facts...)
		}
	}
	chatWith := func(lines string) string {
		var out strings.Builder
		w.ok(chat.Plain(w.ctx, chat.Options{Client: w.Client, Name: "support", In: strings.NewReader(lines), Out: &out}))
		return out.String()
	}
	v.get(support+"/plan?op=revert&target=run:2", http.StatusOK)
	inAll(review.OfPlan("support", must(w.Plan(w.ctx, "support", host.Revert("run:2"))), time.Now()), v.page, chatWith("/revert 2\nn"))

	chatted := chatWith("/revert 2\ny")
	v.get(support, http.StatusOK)
	id := v.find(`/operations/([\w-]+)`)
	v.get(support+"/operations/"+id, http.StatusOK)
	result := review.OfResult("support", must(w.host.Operation(w.ctx, "support", id)), time.Now())
	equal(t, result.Outcome, review.Partial)
	inAll(result, v.page, chatted)
}
