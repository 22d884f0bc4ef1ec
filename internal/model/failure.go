package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxRetryAfter = time.Hour

// Providers share no error codes, so a failure's kind is read from its codes and its
// message together. TestRefusalsAreClassified has a provider's wording for each pattern.
var (
	quotaSpent = anyOf(`insufficient_quota`, `billing`, `spend_limit`)

	promptTooLong = anyOf(
		`context[ _](length|size|window)[ _]exceeded`, `exceeds? (the )?(available |model's )?context (window|size|limit)`,
		`maximum (context|prompt|model) length`, `(longer|greater) than the (model's )?context length`,
		`(prompt|input) is too long`, `input token count.* exceeds`, `exceeded model token limit`,
		`reduce the length of the messages`, `max_new_tokens. must be <=`, `string_above_max_length`,
		// One request is larger than a whole minute's allowance, which no wait will cure.
		`request too large for`,
	)
	contextSize = anyOf(
		`maximum (?:context|prompt|model) length (?:is|of) (\d+)`, `(\d+) maximum`, `context (?:size|length) \((\d+)`,
		`context limit: \d+ \+ \d+ > (\d+)`, `tokens allowed \(?(\d+)`, `configured limit of (\d+) tokens`,
		`model token limit: (\d+)`, `max_new_tokens. must be <= (\d+)`, `\(TPM\): Limit (\d+)`,
	)

	contentRefused = anyOf(
		`content[ _](filter|policy|management policy|exists risk)`, `invalid_prompt`, `bio_policy`, `data_inspection_failed`,
		`input was flagged`, `(invalid|unsupported|empty)[ _](base64[ _])?image`, `(process|load|decode) (the |input )?image`,
		`image[ _](file_|dimensions_)?(too_|parse_error|exceeds|dimensions|does not match)`,
		`support image`, `image(_url| input) is (not|only) supported`, `not a multimodal model`,
	)

	// wrongRequest matches the types of error that mean a 4xx where there is no status.
	wrongRequest = anyOf(`invalid_request`, `authentication`, `permission`, `not_found`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// complaint is what an error's body says.
type complaint struct {
	message string
	// codes holds the error's code and type.
	codes string
	// status is the HTTP status that the body names, if any.
	status int
	// contextTokens is the context size that llama.cpp gives in a field of its own.
	contextTokens int64
}

func readComplaint(body []byte) complaint {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0] // Gemini wraps its errors in a list.
	}
	details := member(body, "error")
	if !strings.HasPrefix(string(details), "{") {
		details = body
	}
	c := complaint{
		message: cmp.Or(field(details, "message"), field(body, "error"), field(body, "detail"), strings.Join(strings.Fields(string(body)), " ")),
		codes:   field(details, "code") + " " + field(details, "type") + " " + field(details, "details.error_code"),
	}
	// OpenRouter says only "Provider returned error", and attaches the cause.
	if upstream := field(details, "metadata.raw"); upstream != "" {
		c.message += ": " + upstream
	}
	c.status, _ = strconv.Atoi(strings.Trim(string(member(details, "code")), `"`))
	c.contextTokens, _ = strconv.ParseInt(string(member(details, "n_ctx")), 10, 64)
	return c
}

// failure classifies the complaint as one that came with this status.
func (c complaint) failure(status int) *Error {
	failure := &Error{Message: c.message}
	said := c.codes + " " + c.message
	switch {
	case status == http.StatusUnauthorized, quotaSpent.MatchString(c.codes):
	// The words come before the status, since some servers give these two a 500.
	case contentRefused.MatchString(said):
		failure.Rejected = true
	case promptTooLong.MatchString(said), status == http.StatusRequestEntityTooLarge:
		failure.TooLong = true
		failure.ContextTokens = max(0, cmp.Or(c.contextTokens, namedSize(c.message)))
	case status >= 500, slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, status):
		failure.Retryable = true
	}
	return failure
}

func namedSize(message string) int64 {
	groups := contextSize.FindStringSubmatch(message)
	if groups == nil {
		return 0
	}
	size, err := strconv.ParseInt(cmp.Or(groups[1:]...), 10, 32)
	if err != nil {
		return 0
	}
	return size
}

// refusal classifies a response whose status is not a success.
func refusal(resp *http.Response, body []byte) *Error {
	status := resp.StatusCode
	failure := readComplaint(body).failure(status)
	failure.Message = fmt.Sprintf("%d %s", status, cmp.Or(failure.Message, http.StatusText(status)))
	if status < 400 {
		failure.Message += " (redirects are not followed: correct the base URL)"
	}
	if resp.Header.Get("X-Should-Retry") == "false" {
		failure.Retryable = false
	}
	if failure.Retryable {
		failure.RetryAfter = retryAfter(resp.Header)
	}
	return failure
}

// lateRefusal classifies an error that came after a 200, as from a gateway. The request
// was accepted, so the fault is the provider's unless the error says otherwise.
func lateRefusal(body []byte) *Error {
	c := readComplaint(body)
	switch {
	case c.status >= 400 && c.status < 600:
		return c.failure(c.status)
	case wrongRequest.MatchString(c.codes):
		return c.failure(http.StatusBadRequest)
	}
	return c.failure(http.StatusBadGateway)
}

// holdsError reports whether a body or an event that came with a 200 is an error.
func holdsError(body []byte) bool {
	var members struct{ Error, Type, Object json.RawMessage }
	if json.Unmarshal(body, &members) != nil {
		return false
	}
	return field(members.Error, "message") != "" || stringOf(members.Error) != "" ||
		stringOf(members.Type) == "error" || stringOf(members.Object) == "error"
}

func retryAfter(h http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// classify turns whatever a request failed with into an *Error.
func classify(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{Message: fmt.Sprintf("the answer is larger than %d MiB", tooLarge.Limit>>20)}
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
		return &Error{Message: fmt.Sprintf("cannot reach %s: %v", transport.URL, transport.Err), Retryable: !badCertificate}
	}
	return &Error{Message: fmt.Sprintf("cannot read the answer (is the base URL right?): %v", err)}
}
