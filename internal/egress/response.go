package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// MaxRetryAfter bounds the wait that a service can ask for.
const MaxRetryAfter = 24 * time.Hour

// RetryAfter returns how long the service asked to be left alone, or zero. A
// date counts from the response's own Date, so clocks need not agree.
func RetryAfter(r Response) time.Duration {
	text := strings.TrimSpace(r.Headers["retry-after"])
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(r.Headers["date"])
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), MaxRetryAfter)
}

// Refusal names the first of a tool's success rules that a response breaks, or
// returns "" when all hold. A rule's key is a path into the response's JSON.
func Refusal(success map[string]json.RawMessage, resp Response) string {
	if len(success) == 0 {
		return ""
	}
	doc := resp.JSON()
	for _, rule := range slices.Sorted(maps.Keys(success)) {
		path := rule
		if strings.HasPrefix(path, "headers.") {
			path = strings.ToLower(path)
		}
		got, ok := template.Lookup(doc, path)
		if !ok {
			return fmt.Sprintf("%s is missing, and should be %s", rule, success[rule])
		}
		if !template.Equal(got, success[rule]) {
			return fmt.Sprintf("%s is %.200s, and should be %s", rule, []byte(got), success[rule])
		}
	}
	return ""
}

// Unreadable reports that some success rule looks into a body which is not JSON, so that
// the rules cannot say how the request went.
func Unreadable(success map[string]json.RawMessage, resp Response) bool {
	for rule := range success {
		if strings.HasPrefix(rule, "body.") || strings.HasPrefix(rule, "body[") {
			return !json.Valid([]byte(resp.Text()))
		}
	}
	return false
}
