package tools

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func TestOutcomes(t *testing.T) {
	const done, failed, doubt = record.Done, record.Refused, record.InDoubt
	rule := map[string]json.RawMessage{"body.ok": json.RawMessage("true")}
	says := func(status int, body string, headers ...string) egress.Response {
		resp := egress.Response{Status: status, Body: []byte(body), Headers: map[string]string{}}
		for pair := range slices.Chunk(headers, 2) {
			resp.Headers[pair[0]] = pair[1]
		}
		return resp
	}
	for name, c := range map[string]struct {
		resp    egress.Response
		err     *egress.SendError
		success map[string]json.RawMessage
		// retry is whether a first send is worth repeating, under a key that the service knows.
		first, resend string
		retry         bool
	}{
		"no connection":      {err: &egress.SendError{}, first: failed, resend: doubt, retry: true},
		"no answer":          {err: &egress.SendError{Left: true}, first: doubt, resend: doubt, retry: true},
		"a 200 cut off":      {err: &egress.SendError{Left: true, Status: 200}, first: done, resend: done},
		"cut off, with rule": {err: &egress.SendError{Left: true, Status: 200}, success: rule, first: doubt, resend: doubt, retry: true},
		"a 400 cut off":      {err: &egress.SendError{Left: true, Status: 400}, first: failed, resend: doubt},
		"200":                {resp: says(200, ""), first: done, resend: done},
		"the rule holds":     {resp: says(200, `{"ok":true}`), success: rule, first: done, resend: done},
		"a byte order mark":  {resp: says(200, "\ufeff"+`{"ok":true}`), success: rule, first: done, resend: done},
		"UTF-16":             {resp: says(200, strings.Join(strings.Split(`{"ok":true} `, ""), "\x00")+"\x00", "content-type", "application/json; charset=UTF-16LE"), success: rule, first: done, resend: done},
		"Latin-1":            {resp: says(200, "{\"ok\":true,\"n\":\"\xe9\"}", "content-type", "application/json;charset=iso-8859-1"), success: rule, first: done, resend: done},
		"the rule is broken": {resp: says(200, `{"ok":false}`), success: rule, first: failed, resend: doubt},
		"a page, not JSON":   {resp: says(200, "<html>"), success: rule, first: doubt, resend: doubt, retry: true},
		"no body, with rule": {resp: says(204, ""), success: rule, first: doubt, resend: doubt, retry: true},
		"301":                {resp: says(301, ""), first: failed, resend: doubt},
		"302":                {resp: says(302, ""), first: doubt, resend: doubt, retry: true},
		"303":                {resp: says(303, ""), first: done, resend: done},
		"303, with rule":     {resp: says(303, "{}"), success: rule, first: doubt, resend: doubt, retry: true},
		"304":                {resp: says(304, ""), first: doubt, resend: doubt, retry: true},
		"307":                {resp: says(307, ""), first: failed, resend: doubt},
		"308":                {resp: says(308, ""), first: failed, resend: doubt},
		"404":                {resp: says(404, ""), first: failed, resend: doubt},
		"a replayed 402":     {resp: says(402, "", "idempotent-replayed", "true"), first: failed, resend: failed},
		"429":                {resp: says(429, ""), first: failed, resend: doubt, retry: true},
		"429, told not to":   {resp: says(429, "", "stripe-should-retry", "false"), first: failed, resend: doubt},
		"400, told to retry": {resp: says(400, "", "stripe-should-retry", "true"), first: failed, resend: doubt, retry: true},
		"500":                {resp: says(500, ""), first: doubt, resend: doubt, retry: true},
		"500, told not to":   {resp: says(500, "", "stripe-should-retry", "false"), first: doubt, resend: doubt},
	} {
		var err error
		if c.err != nil {
			err = c.err
		}
		a := judge(c.resp, err, c.success)
		first, resend := outcome(a, false), outcome(a, true)
		if retry := worthResending(a, first, true); first != c.first || resend != c.resend || retry != c.retry {
			t.Errorf("%s: first %s, resend %s, retry %v", name, first, resend, retry)
		}
		if worthResending(a, doubt, false) {
			t.Errorf("%s: a request in doubt would be sent again under a key that the service does not know", name)
		}
	}
}

func TestAnMCPErrorIsNoProofThatNothingHappened(t *testing.T) {
	for words, want := range map[string]string{
		"":                                 record.InDoubt,
		"Error executing tool send_mail: ": record.InDoubt,
		"MCP error -32602: Output validation error: Invalid structured content for tool send": record.InDoubt,
		"validating tool output: missing properties: [id]":                                    record.InDoubt,
		"MCP error -32602: Input validation error: Invalid arguments for tool send":           record.Refused,
		"Error executing tool send_mail: no such mailbox":                                     record.Refused,
	} {
		if got := outcome(answer{verdict: verdictOfError(words)}, false); got != want {
			t.Errorf("%q is %s, want %s", words, got, want)
		}
	}
}
