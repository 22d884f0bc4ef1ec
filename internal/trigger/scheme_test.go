package trigger

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// The values are those of GitHub's page "Validating webhook deliveries".
func TestGitHubTestValues(t *testing.T) {
	const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for _, c := range []struct {
		header, value, body string
		ok                  bool
	}{
		{"X-Hub-Signature-256", signature, "Hello, World!", true},
		{"X-Hub-Signature-256", strings.ToUpper(signature), "Hello, World!", true},
		{"X-Hub-Signature-256", signature, "Hello, World!\n", false},
		{"X-Hub-Signature-256", signature[:40], "Hello, World!", false},
		{"X-Hub-Signature-256", "sha256=", "Hello, World!", false},
		{"X-Hub-Signature", signature, "Hello, World!", false},
		{SignatureHeader, signature, "Hello, World!", false},
	} {
		err := schemes["github"].verify(http.Header{c.header: {c.value}}, []byte(c.body), "It's a Secret to Everybody", time.Time{})
		if (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestStripeSignature(t *testing.T) {
	const (
		body = `{"id":"evt_test_webhook","object":"event"}`
		// Computed with Python's hmac, over "1492774577." and the body.
		good = "88a022085c6bdb887b02cb26ff76dd681234d9675c0f22844059f55552a8883a"
	)
	for _, c := range []struct {
		header string
		age    time.Duration
		ok     bool
	}{
		{"t=1492774577,v1=" + good, 0, true},
		{"t=1492774577,v1=00ff,v1=" + good + ",v0=00ff", 0, true},
		{"t=1492774577,v1=" + good, 300 * time.Second, true},
		{"t=1492774577,v1=" + good, 301 * time.Second, false},
		{"t=1492774577,v1=" + good, -301 * time.Second, false},
		{"t=1492774578,v1=" + good, 0, false},
		{"t=1492774577,v1=" + good + ",t=1492778177", time.Hour, false},
		{"t=1492774577,v0=" + good, 0, false},
		{"v1=" + good, 0, false},
		{"", 0, false},
	} {
		err := verifyStripe(http.Header{"Stripe-Signature": {c.header}}, []byte(body), "whsec_test_secret", time.Unix(1492774577, 0).Add(c.age))
		if (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
