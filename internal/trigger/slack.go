package trigger

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func verifySlack(h http.Header, body []byte, secret string, now time.Time) error {
	const timeHeader = "X-Slack-Request-Timestamp"
	timestamp := h.Get(timeHeader)
	want := "v0=" + digest(secret, append([]byte("v0:"+timestamp+":"), body...))
	if !same(h.Get("X-Slack-Signature"), want) {
		return fault.New(fault.Unauthorized, "X-Slack-Signature is missing, or does not match the body")
	}
	return checkTime(timeHeader, timestamp, now)
}

// unwrapSlack takes an event, a slash command or an interaction.
func unwrapSlack(h http.Header, payload json.RawMessage) content {
	payload = jsonInForm(h, payload)
	if stringAt(payload, "type") == "url_verification" {
		return content{ignored: true, challenge: stringAt(payload, "challenge")}
	}
	return content{key: cmp.Or(stringAt(payload, "event_id"), stringAt(payload, "trigger_id")), payload: payload}
}
