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

// stripeTolerance is the default of Stripe's own libraries.
const stripeTolerance = 5 * time.Minute

// scheme is how one kind of sender signs and names its deliveries.
type scheme struct {
	verify func(h http.Header, body []byte, secret string, now time.Time) error
	// unwrap returns the delivery's id and the event in it, if it holds one.
	unwrap func(h http.Header, payload json.RawMessage) (key string, event json.RawMessage, isEvent bool)
	// typeHeader names the kind of event, if any header does.
	typeHeader string
	// maxBytes replaces maxBodyBytes, unless it is zero.
	maxBytes int64
}

var schemes = map[string]scheme{
	"":       {verify: verifyHeader(SignatureHeader), unwrap: unwrapPlain},
	"github": {verify: verifyHeader("X-Hub-Signature-256"), unwrap: unwrapGitHub, typeHeader: "X-GitHub-Event", maxBytes: maxGitHubBytes},
	"stripe": {verify: verifyStripe, unwrap: unwrapStripe},
}

// Sign returns the value of SignatureHeader for a body.
func Sign(secret string, body []byte) string { return "sha256=" + digest(secret, body) }

func digest(secret string, message []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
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
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || !slices.ContainsFunc(signatures, func(given string) bool { return same(given, want) }) {
		return fault.New(fault.Unauthorized, "Stripe-Signature is missing, or does not match the body")
	}
	if now.Sub(time.Unix(seconds, 0)).Abs() > stripeTolerance {
		return fault.New(fault.Unauthorized, "the time in Stripe-Signature is more than %g minutes from the host's clock", stripeTolerance.Minutes())
	}
	return nil
}

func unwrapPlain(h http.Header, payload json.RawMessage) (string, json.RawMessage, bool) {
	return h.Get("Idempotency-Key"), payload, true
}

func unwrapGitHub(h http.Header, payload json.RawMessage) (string, json.RawMessage, bool) {
	// With GitHub's default content type, the JSON is a form's one field.
	if inner := stringAt(payload, "payload"); mediaType(h) == formType && json.Valid([]byte(inner)) {
		payload = json.RawMessage(inner)
	}
	// A ping only tells that the webhook was set up.
	return h.Get("X-GitHub-Delivery"), payload, h.Get("X-GitHub-Event") != "ping"
}

// unwrapStripe uses the event's id, since each retry is signed anew.
func unwrapStripe(_ http.Header, payload json.RawMessage) (string, json.RawMessage, bool) {
	return stringAt(payload, "id"), payload, true
}

func stringAt(doc json.RawMessage, path string) string {
	var text string
	if value, ok := template.Lookup(doc, path); !ok || json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}
