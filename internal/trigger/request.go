package trigger

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

const (
	maxBodyBytes = 1 << 20
	maxKeyBytes  = 255
	// retryAfter is in seconds.
	retryAfter = "30"
)

var statuses = map[fault.Code]int{
	fault.InvalidJSON:     http.StatusBadRequest,
	fault.Unauthorized:    http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.ProcessNotFound: http.StatusNotFound,
	fault.ProcessStopped:  http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.InvalidField:    http.StatusUnprocessableEntity,
	fault.MissingField:    http.StatusUnprocessableEntity,
	fault.QueueFull:       http.StatusServiceUnavailable,
}

type answer struct {
	Status  string       `json:"status,omitempty"`
	EventID string       `json:"event_id,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}

func (w *Webhooks) serve(rw http.ResponseWriter, r *http.Request, address string) {
	w.mu.RLock()
	h, found := w.find(address, path.Clean(r.URL.Path))
	closed := w.closed
	w.mu.RUnlock()
	switch {
	case closed:
		write(rw, http.StatusServiceUnavailable, answer{Error: fault.New(fault.Unavailable, "the host is shutting down")})
		return
	case !found:
		write(rw, http.StatusNotFound, answer{Error: fault.New(fault.NotFound, "no webhook has this path")})
		return
	case r.Method != http.MethodPost:
		rw.Header().Set("Allow", http.MethodPost)
		write(rw, http.StatusMethodNotAllowed, answer{Error: fault.New(fault.InvalidField, "a webhook takes only POST")})
		return
	}

	event, wanted, err := w.read(rw, r, h)
	if err == nil && !wanted {
		write(rw, http.StatusOK, answer{Status: "ignored"})
		return
	}
	var id string
	if err == nil {
		ctx := otel.GetTextMapPropagator().Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		id, err = w.deliver(ctx, h.process, event)
	}
	if err != nil {
		w.refuse(rw, h, err)
		return
	}
	write(rw, http.StatusAccepted, answer{Status: "accepted", EventID: id})
}

// read checks the sender before it looks into the body.
func (w *Webhooks) read(rw http.ResponseWriter, r *http.Request, h hook) (e Event, wanted bool, err error) {
	sender := schemes[h.SignatureScheme]
	body, done, err := w.readBody(rw, r, cmp.Or(sender.maxBytes, maxBodyBytes))
	defer done()
	if err != nil {
		return e, false, err
	}
	if err := w.authenticate(r, h, sender, body); err != nil {
		return e, false, err
	}
	payload, err := payloadOf(r.Header, body)
	if err != nil {
		return e, false, err
	}
	key, payload, isEvent := sender.unwrap(r.Header, payload)
	if len(key) > maxKeyBytes || !utf8.ValidString(key) {
		key = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(key)))
	}
	eventType := r.Header.Get(sender.typeHeader)
	if eventType != "" && !manifest.IsEventType(eventType) {
		return e, false, fault.New(fault.InvalidField, "%s is not a type of event", sender.typeHeader)
	}
	listed := len(h.Events) == 0 || slices.Contains(h.Events, eventType)
	if !isEvent || !listed || !matches(payload, h.Match) {
		return e, false, nil
	}
	e = Event{TriggerID: h.ID, Key: key, Type: eventType, Payload: payload}
	if h.Thread != "" {
		e.Thread, err = threadKey(h.Thread, payload)
	}
	if err == nil && len(body) > maxBodyBytes && len(payload) > maxBodyBytes {
		e.Payload, err = shorten(payload)
	}
	return e, true, err
}

func (w *Webhooks) authenticate(r *http.Request, h hook, sender scheme, body []byte) error {
	if h.HMACSecret == "" {
		// Any page that the user opens can post to a loopback port. Browsers name
		// the page in Origin, and no other sender does.
		if r.Header.Get("Origin") != "" {
			return fault.New(fault.Forbidden, "a webhook without hmac_secret takes no requests from web pages")
		}
		return nil
	}
	key, err := w.secrets.Expand(h.HMACSecret)
	if err != nil {
		return errors.New(err.Error()) // The host's fault, so it must not read as the sender's.
	}
	return sender.verify(r.Header, body, key, time.Now())
}

func (w *Webhooks) refuse(rw http.ResponseWriter, h hook, err error) {
	log := w.log.With("process", h.process, "trigger", h.ID, "error", w.secrets.Redact(err.Error()))
	if e := fault.As(err); e != nil && statuses[e.Code] != 0 {
		log.Info("refused a webhook")
		write(rw, statuses[e.Code], answer{Error: fault.New(e.Code, "%s", w.secrets.Redact(e.Message))})
		return
	}
	// The sender is a stranger, so the cause goes only to the log.
	log.Error("cannot take a webhook")
	write(rw, http.StatusServiceUnavailable, answer{Error: fault.New(fault.Unavailable, "the event was not accepted: send it again")})
}

func write(rw http.ResponseWriter, status int, a answer) {
	rw.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		rw.Header().Set("Retry-After", retryAfter)
	}
	rw.WriteHeader(status)
	_ = json.NewEncoder(rw).Encode(a) // A sender that hung up will send again.
}

// threadKey fills a trigger's template. A value that is null, empty, a list or an object
// could put different senders in one thread, so it is refused.
func threadKey(tmpl string, payload json.RawMessage) (string, error) {
	scope := template.Scope{"payload": payload}
	parts, err := template.Parts(tmpl, scope)
	if err != nil {
		return "", fault.New(fault.MissingField, "the event names no thread: %v", err).WithHint("The trigger's thread is %s.", tmpl)
	}
	var key string
	for _, part := range parts {
		value, _ := template.Lookup(payload, strings.TrimPrefix(part.Ref, "payload"))
		nullOrNested := len(value) > 0 && strings.ContainsRune("n[{", rune(value[0]))
		if part.Ref != "" && (part.Text == "" || nullOrNested) {
			return "", fault.New(fault.InvalidField, "the event names no thread: {{%s}} is not a text or a number", part.Ref)
		}
		key += part.Text
	}
	return key, nil
}
