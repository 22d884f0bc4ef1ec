package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/egress"
)

// judge says what came of one send of an HTTP request that is an effect. Success holds the
// tool's own rules.
func judge(resp egress.Response, sendErr error, success map[string]json.RawMessage) answer {
	if failure, ok := errors.AsType[*egress.SendError](sendErr); ok {
		a := answer{verdict: verdictOf(failure.Status), why: failure.Message}
		if !failure.Left {
			a.verdict = notSent
		} else if a.verdict == accepted && len(success) > 0 {
			// The rules have no response to look at.
			a.verdict = unclear
		}
		return a
	}
	a := answer{
		verdict: verdictOf(resp.Status), response: &resp, why: fmt.Sprintf("the service answered %d", resp.Status),
		replayed: resp.Headers["idempotent-replayed"] == "true", after: egress.RetryAfter(resp),
	}
	if a.verdict == accepted {
		a.verdict, a.why = bySuccessRules(resp, success)
	}
	if retry, err := strconv.ParseBool(resp.Headers["stripe-should-retry"]); err == nil {
		a.retry = &retry
		if retry && a.verdict == rejected {
			a.verdict = busy
		}
	}
	return a
}

func verdictOf(status int) verdict {
	switch status {
	case http.StatusSeeOther:
		// This is how a form's handler says that it is done, and where to look.
		return accepted
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		// These ask for the same request at another address.
		return rejected
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return busy
	}
	switch status / 100 {
	case 2:
		return accepted
	case 4:
		return rejected
	}
	return unclear
}

func bySuccessRules(resp egress.Response, success map[string]json.RawMessage) (verdict, string) {
	broken := egress.Refusal(success, resp)
	switch {
	case broken == "":
		return accepted, ""
	case resp.Status == http.StatusSeeOther || egress.Unreadable(success, resp):
		return unclear, fmt.Sprintf("the service answered %d, but with nothing that the success rule can read", resp.Status)
	}
	return rejected, broken
}

// judgeRead is judge for a request that changes nothing, and so is never in doubt.
func judgeRead(resp egress.Response, success map[string]json.RawMessage) answer {
	why := egress.Refusal(success, resp)
	if resp.Status >= http.StatusBadRequest {
		why = fmt.Sprintf("the service answered %d", resp.Status)
	}
	if why != "" {
		return answer{verdict: rejected, why: why}
	}
	return answer{verdict: accepted}
}
