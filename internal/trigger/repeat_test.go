package trigger

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// The values are those that Svix publishes for checking a verifier.
func TestStandardSignature(t *testing.T) {
	const (
		secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		id     = "msg_p5jXN8AQM9LWM0D4loKWxJek"
		good   = "g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
		signed = 1614265330
	)
	for _, c := range []struct {
		prefix, id, signature string
		age                   time.Duration
		ok                    bool
	}{
		{"Webhook-", id, "v1," + good, 0, true},
		{"Svix-", id, "v1," + good, 0, true},
		{"Webhook-", id, "v1,AAAA v1," + good, 5 * time.Minute, true},
		{"Webhook-", id, "v1," + good, 301 * time.Second, false},
		{"Webhook-", id, "v2," + good, 0, false},
		{"Webhook-", id + "x", "v1," + good, 0, false},
		{"Webhook-", id, "", 0, false},
	} {
		h := http.Header{c.prefix + "Id": {c.id}, c.prefix + "Timestamp": {strconv.Itoa(signed)}, c.prefix + "Signature": {c.signature}}
		err := schemes["standard"].verify(h, []byte(`{"test": 2432232314}`), secret, time.Unix(signed, 0).Add(c.age))
		if (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
		check.Equal(t, unwrapStandard(h, nil).key, c.id)
	}
	check.Equal(t, checkStandardSecret("whsec_?") != nil, true)
}

func TestSlack(t *testing.T) {
	w, got := recording(t)
	trigger := at("/in", 0)
	trigger.SignatureScheme = "slack"
	trigger.HMACSecret = "${HOOK}"
	target := serveOne(t, w, trigger)
	send := func(body, contentType, secret string, age time.Duration) response {
		timestamp := strconv.FormatInt(time.Now().Add(-age).Unix(), 10)
		signature := "v0=" + digest(secret, []byte("v0:"+timestamp+":"+body))
		return post(t, target, body, "X-Slack-Request-Timestamp", timestamp, "X-Slack-Signature", signature, "Content-Type", contentType)
	}
	const jsonType, event = "application/json", `{"type":"event_callback","event_id":"Ev1"}`
	send(`{"type":"url_verification","challenge":"abc"}`, jsonType, hookSecret, 0).want(t, 200, `"challenge":"abc"`)
	send(`{"type":"url_verification","challenge":"abc"}`, jsonType, "wrong", 0).want(t, 401, "X-Slack-Signature")
	send(event, jsonType, hookSecret, 6*time.Minute).want(t, 401, "X-Slack-Request-Timestamp")
	check.Equal(t, len(got), 0)

	for _, age := range []time.Duration{time.Minute, 0} {
		send(event, jsonType, hookSecret, age).want(t, 202, "accepted")
		check.Equal(t, (<-got).Key, "Ev1")
	}
	command := send("command=%2Fask&trigger_id=13.7", formType, hookSecret, 0)
	check.Equal(t, command.status, 200)
	check.Equal(t, command.body, "")
	check.Equal(t, (<-got).Key, "13.7")
}

func TestAnEventsIDComesFromItsPayload(t *testing.T) {
	w, got := recording(t)
	trigger := at("/in", 0)
	trigger.EventID = "{{payload.chat}}-{{payload.n}}"
	target := serveOne(t, w, trigger)
	keyOf := func(body, header string) string {
		post(t, target, body, "Idempotency-Key", header).want(t, 202, "accepted")
		return (<-got).Key
	}
	first := keyOf(`{"chat":"a-1","n":2}`, "x")
	check.Equal(t, keyOf(`{"chat":"a-1","n":2,"retry":true}`, "y"), first)
	check.Equal(t, keyOf(`{"chat":"a","n":"1-2"}`, "x") == first, false)
	post(t, target, `{"chat":"a"}`).want(t, 422, "has no id")
	post(t, target, `{"chat":"a","n":null}`).want(t, 422, "has no id")
}
