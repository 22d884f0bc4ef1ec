package api_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// recorded returns the api_request entries, a line each.
func (w *world) recorded() string {
	var lines []string
	for _, e := range must(w.Journal(w.ctx, "shop", host.JournalQuery{Type: "api_request"})) {
		var r record.APIRequest
		w.ok(json.Unmarshal(e.Data, &r))
		lines = append(lines, fmt.Sprint(r.Method, " ", strings.TrimPrefix(r.Route, "/api/v1/processes"), " ", r.Status, " ", r.Actor))
	}
	return strings.Join(lines, "\n")
}

func TestTheWorkedStory(t *testing.T) {
	w := newWorld(t)
	w.expect(full, "POST", "~/messages", `{"text":"set a to 10","wait":true}`, 200, `"run":1`, `"response":"Done`)
	w.expect(full, "POST", "~/messages", `{"text":"set a to 90","event_id":"e2"}`, 202, `{"event_id":"e2"}`)
	w.expect(full, "POST", "~/messages", `{"text":"set a to 90","event_id":"e2","wait":true}`, 200, `"run":2`)

	const summary = "rewind (both): 7 entries affected (2 conversation, 3 code/state)."
	w.expect(full, "GET", "~/rewind/plan?target_entry_id=run:2", "", 200, `{"name":"shop","plan":{`, summary, `"entries_total":16`)
	w.expect(full, "POST", "~/rewind", `{"target_entry_id":"run:2","dry_run":true}`, 200, `{"name":"shop","plan":{`, summary)
	w.expect(full, "GET", "~/context?at=run:2", "", 200, `"state":{"a":10}`, `"all_keys_writable":false`)
	for range 2 {
		w.expect(full, "POST", "~/rewind", `{"target_entry_id":"run:2","request_id":"r"}`, 200,
			`"entries_affected":7`, `"context_keys":["a"]`, `"conversation_messages":2`, `"state":"running"`)
	}
	equal(t, w.recorded(), "POST /shop/rewind 200 api")
	w.expect(full, "GET", "~", "", 200, `"invocation_count":2`, `"rewind_count":1`, `"queued":0`)
	w.expect(full, "POST", "~/redo", "", 200, `"conversation_messages":4`)
	w.expect(full, "POST", "~/undo", `{"count":9,"wait_timeout":0}`, 200, `"prefill":"set a to 10"`)
	w.expect(full, "GET", "~/conversation", "", 200, `{"messages":[]}`)
	w.expect(full, "POST", "~/messages", `{"text":"fail","wait":true}`, 200, `"run":3`, `"error":"`)
}

func TestRefusalsChangeNothing(t *testing.T) {
	w := newWorld(t)
	w.expect(full, "POST", "~/undo", "", 409, "NOTHING_TO_UNDO")
	w.ask("write f.txt one")
	w.write("work/f.txt", "edited")
	head := w.status().LastSeq
	for _, c := range []struct {
		method, path, body string
		status             int
		code               string
	}{
		{"POST", "~/rewind", `{"target_entry_id":`, 400, "INVALID_JSON"},
		{"POST", "~/messages", `["text"]`, 400, "INVALID_JSON"},
		{"PATCH", "~/context", `{"state":{"a":1,"z":2}}`, 403, "WRITE_DENIED"},
		{"GET", "/api/v1/processes/other", "", 404, "PROCESS_NOT_FOUND"},
		{"POST", "/api/v1/processes/other/undo", "", 404, "PROCESS_NOT_FOUND"},
		{"POST", "~/rewind", `{"target_entry_id":"run:9"}`, 404, "ENTRY_NOT_FOUND"},
		{"POST", "~/effects/0123456789/resolve", "", 404, "EFFECT_NOT_FOUND"},
		{"GET", "/nothing", "", 404, "NOT_FOUND"},
		{"POST", "/api/v1/processes//undo", "", 404, "NOT_FOUND"},
		{"DELETE", "~/context", "", 405, "METHOD_NOT_ALLOWED"},
		{"POST", "~/redo", "", 409, "NOTHING_TO_REDO"},
		{"POST", "~/fork", `{"name":"shop"}`, 409, "PROCESS_EXISTS"},
		{"POST", "~/messages", `{"text":"` + strings.Repeat("x", 1<<20+1) + `"}`, 413, "TOO_LARGE"},
		{"POST", "~/messages", strings.Repeat(" ", 8<<20+1), 413, "TOO_LARGE"},
		{"PATCH", "~/context", `{"state":{"a":` + strings.Repeat("[", 200), 413, "TOO_LARGE"},
		{"POST", "~/rewind", `{}`, 422, "MISSING_FIELD"},
		{"GET", "~/rewind/plan", "", 422, "MISSING_FIELD"},
		{"POST", "~/messages", `{}`, 422, "MISSING_FIELD"},
		{"PATCH", "~/context", `{}`, 422, "MISSING_FIELD"},
		{"PATCH", "~/context", `{"state":{"a":1},"delete":["a"]}`, 422, "INVALID_FIELD"},
		{"POST", "~/undo", `{"count":0}`, 422, "INVALID_FIELD"},
		{"POST", "~/undo", `{"count":"2"}`, 422, "INVALID_FIELD"},
		{"POST", "~/redo", `{"mode":"both"}`, 422, "INVALID_FIELD"},
		{"GET", "~/journal?limit=many", "", 422, "INVALID_FIELD"},
		{"GET", "~/journal?type=none", "", 422, "INVALID_FIELD"},
		{"POST", "/api/v1/processes", `{"path":"shop.agent"}`, 422, "INVALID_FIELD"},
		{"POST", "~/undo", `{"ticket":""}`, 422, "UNKNOWN_FIELD"},
		{"POST", "~/undo", `{"dryrun":true}`, 422, "UNKNOWN_FIELD"},
		{"POST", "~/undo?dry_run=true", "", 422, "UNKNOWN_FIELD"},
	} {
		w.expect(full, c.method, c.path, c.body, c.status, `{"error":{"code":"`+c.code+`","message":"`)
	}
	equal(t, w.status().LastSeq, head)

	w.expect(full, "POST", "~/undo", "", 409, "FILE_CONFLICT")
	w.expect(full, "POST", "~/undo", `{"plan_id":"old","conflicts":"keep"}`, 409, "PLAN_STALE")
	must(w.Send(w.ctx, "shop", "hang", ""))
	w.until("the run", func() bool { return w.status().OpenRun != 0 })
	w.expect(full, "POST", "~/undo", `{"wait_timeout":0}`, 409, "REWIND_BUSY")
	equal(t, w.recorded(), "")
	equal(t, w.status().Rewinds, 0)
}

func TestValuesStayExact(t *testing.T) {
	long(t)
	w := newWorld(t)
	const state = `{"a":9007199254740993,"b":1.10,"c":null,"d":"<&> \u0000 🧵","e":""}`
	w.expect(full, "PATCH", "~/context", `{"state":`+state+`}`, 200, `{"updated_keys":["a","b","c","d","e"]}`)
	w.expect(full, "GET", "~/context", "", 200, `"state":`+state)

	must(w.SetState(w.ctx, "shop", map[string]json.RawMessage{"a": nil, "d": json.RawMessage(`"<b>"`), "e": json.RawMessage(`null`)}, ""))
	w.expect(full, "GET", "~/context", "", 200, `"state":{"b":1.10,"c":null,"d":"<b>","e":null}`)
	equal(t, string(must(w.State(w.ctx, "shop", "")).Values["c"]), "null")
}

func TestTokens(t *testing.T) {
	w := newWorld(t)
	w.ask("set a to 1", "set a to 2")
	for _, path := range []string{"/health", "/api/v1/health", "/ready"} {
		w.expect("", "GET", path, "", 200)
	}
	for _, token := range []string{"", " ", "wrong", full + "x"} {
		for _, path := range []string{"~", "/metrics", "/api/v1/ready", "/api/v1/nothing"} {
			w.expect(token, "GET", path, "", 401, "UNAUTHORIZED")
		}
	}

	head := w.status().LastSeq
	w.expect(reader, "GET", "~/journal", "", 200)
	w.expect(reader, "POST", "~/undo", `{"dry_run":true}`, 200)
	w.expect(reader, "POST", "~/prune", `{"dry_run":true,"keep_runs":1}`, 200)
	for _, operation := range described(t) {
		if method, path, _ := strings.Cut(operation, " "); method != "GET" && !strings.HasSuffix(path, "/console/links") {
			w.expect(reader, method, strings.NewReplacer("{name}", "shop", "{id}", "x").Replace(path), "{}", 403, "WRITE_DENIED")
		}
	}
	equal(t, w.status().LastSeq, head)

	w.expect(alices, "POST", "~/undo", `{"actor":"mallory"}`, 200)
	w.expect(full, "POST", "~/suspend", `{"actor":"bob"}`, 200, `"state":"suspended"`)
	w.expect(full, "GET", "~/journal?type=rewind", "", 200, `"actor":"alice"`)
	equal(t, w.recorded(), "POST /shop/undo 200 alice\nPOST /shop/suspend 200 bob")
}

func TestOnlyADeployThatChangesIsRecorded(t *testing.T) {
	long(t)
	w := newWorld(t)
	deploy := func() { must(w.Deploy(w.ctx, w.path("shop.agent"), host.StartOptions{})) }
	deploy()
	must(w.Start(w.ctx, "shop", host.StartOptions{}))
	equal(t, w.status().LastSeq, 2)

	w.write("shop.agent", "version: \"1.0\"\nname: shop\nmodel: scripted:script.yaml\n")
	deploy()
	must(w.Stop(w.ctx, "shop", host.ControlOptions{}))
	deploy()
	equal(t, w.recorded(), "POST  200 api\nPOST /shop/stop 200 api\nPOST  200 api")
}

func TestMetrics(t *testing.T) {
	w := newWorld(t)
	w.ask("charge 5", "fail")
	w.expect(full, "POST", "~/undo", `{"count":2}`, 200)
	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
	must(w.Send(w.ctx, "shop", "waits", ""))
	w.expect(full, "GET", "/no/such/path", "", 404)
	var page string
	w.until("the events", func() bool {
		_, page = w.raw(reader, "GET", "/metrics", "")
		return strings.Contains(page, `type="process.suspended"} 2`)
	})

	holds(t, page, `unstitch_effects_total{process="shop",step="marked"} 1`,
		`unstitch_runs_total{process="shop",status="completed"} 1`, `unstitch_runs_total{process="shop",status="failed"} 1`,
		`unstitch_rewinds_total{mode="both",process="shop"} 1`, `unstitch_queue_depth{process="shop"} 1`,
		`unstitch_open_effects{process="shop"} 1`, `unstitch_process_state{process="shop",state="suspended"} 1`,
		`unstitch_http_requests_total{method="POST",route="/api/v1/processes/{name}/undo",status="200"} 1`,
		`unstitch_http_request_duration_seconds_count{method="",route="unknown"} 1`, "unstitch_journal_up 1")
}

func TestRoles(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.expect("shop-token", "POST", "~/messages", `{"text":"charge 500","event_id":"e"}`, 202)
	w.until("the approval", func() bool { return w.status().Approval != nil })
	approve := "~/approvals/" + w.status().Approval.ID + "/approve"
	for token, may := range map[string]*regexp.Regexp{
		"shop-token": regexp.MustCompile(`/(health|messages|events/\{id\})$|GET /ready`),
		"bo-token":   regexp.MustCompile(`^GET |/(approve|deny|release|cancel|console/links)$`),
	} {
		for _, operation := range slices.DeleteFunc(described(t), may.MatchString) {
			method, path, _ := strings.Cut(operation, " ")
			w.expect(token, method, strings.NewReplacer("{name}", "shop", "{id}", "x").Replace(path), "{}", 403, "WRITE_DENIED")
		}
	}
	w.expect("bo-token", "GET", "~", "", 200, `"amount":500`)
	w.expect("bo-token", "POST", approve, "", 200)
	w.expect("shop-token", "GET", "~/events/e", "", 200, `"status":"completed"`)
}
