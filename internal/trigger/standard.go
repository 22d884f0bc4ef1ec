package trigger

import (
	"cmp"
	"crypto/hmac"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// This file is the scheme of Standard Webhooks.

// standardHeader also knows the names that Svix gives the same headers.
func standardHeader(h http.Header, name string) string {
	return cmp.Or(h.Get("Webhook-"+name), h.Get("Svix-"+name))
}

// standardKeys returns the keys that a secret can stand for. It is "whsec_" and base64. Without
// that prefix some senders mean base64, and others the text itself.
func standardKeys(secret string) []string {
	var keys []string
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err == nil && len(decoded) > 0 {
		keys = append(keys, string(decoded))
	}
	if !prefixed {
		keys = append(keys, secret)
	}
	return keys
}

func checkStandardSecret(secret string) error {
	if len(standardKeys(secret)) == 0 {
		return fault.New(fault.InvalidManifest, `hmac_secret starts with "whsec_", and the rest is not base64`).
			WithHint("Copy the whole signing secret from the sender.")
	}
	return nil
}

// verifyStandard reads "v1,<base64> v1,<base64>", which has several while a secret is being rolled.
func verifyStandard(h http.Header, body []byte, secret string, now time.Time) error {
	id := standardHeader(h, "Id")
	timestamp := standardHeader(h, "Timestamp")
	signed := append([]byte(id+"."+timestamp+"."), body...)
	for _, key := range standardKeys(secret) {
		want := "v1," + base64.StdEncoding.EncodeToString(sum(key, signed))
		for given := range strings.FieldsSeq(standardHeader(h, "Signature")) {
			if id != "" && hmac.Equal([]byte(given), []byte(want)) {
				return checkTime("webhook-timestamp", timestamp, now)
			}
		}
	}
	return fault.New(fault.Unauthorized, "webhook-id or webhook-signature is missing, or does not match the body")
}

func unwrapStandard(h http.Header, payload json.RawMessage) content {
	return content{key: standardHeader(h, "Id"), payload: payload}
}
