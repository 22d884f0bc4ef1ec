package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// SignatureHeader carries the plain scheme's signature, in and out.
const SignatureHeader = "X-Webhook-Signature"

// clockTolerance is how far a signed time may be from the host's. Each sender advises this much.
const clockTolerance = 5 * time.Minute

// scheme is how one kind of sender signs and names its deliveries.
type scheme struct {
	verify func(h http.Header, body []byte, secret string, now time.Time) error
	unwrap func(h http.Header, payload json.RawMessage) content
	// checkSecret refuses a secret that cannot be the sender's, unless it is nil.
	checkSecret func(secret string) error
	// typeHeader names the kind of event, if any header does.
	typeHeader string
	// maxBytes replaces maxBodyBytes, unless it is zero.
	maxBytes int64
	// showsFormAnswers says that the sender shows its user whatever answers a form.
	showsFormAnswers bool
}

// content is what a delivery holds.
type content struct {
	// key is the sender's id for it, or empty.
	key     string
	payload json.RawMessage
	// ignored says that it starts no run.
	ignored bool
	// challenge is what a sender that tests the address wants to hear back.
	challenge string
}

var schemes = map[string]scheme{
	"":         {verify: verifyHeader(SignatureHeader), unwrap: unwrapPlain},
	"github":   {verify: verifyHeader("X-Hub-Signature-256"), unwrap: unwrapGitHub, typeHeader: "X-GitHub-Event", maxBytes: maxGitHubBytes},
	"stripe":   {verify: verifyStripe, unwrap: unwrapStripe},
	"slack":    {verify: verifySlack, unwrap: unwrapSlack, showsFormAnswers: true},
	"standard": {verify: verifyStandard, unwrap: unwrapStandard, checkSecret: checkStandardSecret},
}

// Sign returns the value of SignatureHeader for a body.
func Sign(secret string, body []byte) string { return "sha256=" + digest(secret, body) }

func digest(secret string, message []byte) string { return hex.EncodeToString(sum(secret, message)) }

func sum(secret string, message []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(message)
	return mac.Sum(nil)
}

func same(given, want string) bool { return hmac.Equal([]byte(strings.ToLower(given)), []byte(want)) }

func verifyHeader(name string) func(http.Header, []byte, string, time.Time) error {
	return func(h http.Header, body []byte, secret string, _ time.Time) error {
		if !same(h.Get(name), Sign(secret, body)) {
			return fault.New(fault.Unauthorized, "%s is missing, or is not sha256=<hex HMAC of the body>", name)
		}
		return nil
	}
}

// verifyStripe reads "t=<seconds>,v1=<hex>,…". While a secret is being rolled there
// is one v1 for each. Other versions are ignored, so that none can be a downgrade.
func verifyStripe(h http.Header, body []byte, secret string, now time.Time) error {
	var timestamp string
	var signatures []string
	for item := range strings.SplitSeq(h.Get("Stripe-Signature"), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
		case "t":
			timestamp = value
		case "v1":
			signatures = append(signatures, value)
		}
	}
	want := digest(secret, append([]byte(timestamp+"."), body...))
	if !slices.ContainsFunc(signatures, func(given string) bool { return same(given, want) }) {
		return fault.New(fault.Unauthorized, "Stripe-Signature is missing, or does not match the body")
	}
	return checkTime("Stripe-Signature", timestamp, now)
}

// checkTime refuses a request that was signed long ago, as a captured one is.
func checkTime(header, timestamp string, now time.Time) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return fault.New(fault.Unauthorized, "the time in %s is more than %g minutes from the host's clock", header, clockTolerance.Minutes())
	}
	return nil
}

func unwrapPlain(h http.Header, payload json.RawMessage) content {
	return content{key: h.Get("Idempotency-Key"), payload: payload}
}

func unwrapGitHub(h http.Header, payload json.RawMessage) content {
	// A ping only tells that the webhook was set up.
	return content{key: h.Get("X-GitHub-Delivery"), payload: jsonInForm(h, payload), ignored: h.Get("X-GitHub-Event") == "ping"}
}

// unwrapStripe uses the event's id, since each retry is signed anew.
func unwrapStripe(_ http.Header, payload json.RawMessage) content {
	return content{key: stringAt(payload, "id"), payload: payload}
}

// jsonInForm returns the JSON that GitHub and Slack put in a form's one field, or else the payload.
func jsonInForm(h http.Header, payload json.RawMessage) json.RawMessage {
	inner := stringAt(payload, "payload")
	if mediaType(h) == formType && json.Valid([]byte(inner)) {
		return json.RawMessage(inner)
	}
	return payload
}

func stringAt(doc json.RawMessage, path string) string {
	var text string
	if value, ok := template.Lookup(doc, path); !ok || json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}
