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
	Status    string       `json:"status,omitempty"`
	EventID   string       `json:"event_id,omitempty"`
	Challenge string       `json:"challenge,omitempty"`
	Error     *fault.Error `json:"error,omitempty"`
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

	got, err := w.read(rw, r, h)
	if err != nil {
		w.refuse(rw, h, err)
		return
	}
	if got.event == nil {
		acknowledge(rw, r, h, http.StatusOK, answer{Status: "ignored", Challenge: got.challenge})
		return
	}
	ctx := otel.GetTextMapPropagator().Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	id, err := w.deliver(ctx, h.process, *got.event)
	if err != nil {
		w.refuse(rw, h, err)
		return
	}
	acknowledge(rw, r, h, http.StatusAccepted, answer{Status: "accepted", EventID: id})
}

func acknowledge(rw http.ResponseWriter, r *http.Request, h hook, status int, a answer) {
	if schemes[h.SignatureScheme].showsFormAnswers && mediaType(r.Header) == formType && a.Challenge == "" {
		rw.WriteHeader(http.StatusOK)
		return
	}
	write(rw, status, a)
}

// request is what a sender asks for.
type request struct {
	// event is nil if the trigger does not want it.
	event     *Event
	challenge string
}

// read checks the sender before it looks into the body.
func (w *Webhooks) read(rw http.ResponseWriter, r *http.Request, h hook) (request, error) {
	sender := schemes[h.SignatureScheme]
	body, done, err := w.readBody(rw, r, cmp.Or(sender.maxBytes, maxBodyBytes))
	defer done()
	if err != nil {
		return request{}, err
	}
	if err := w.authenticate(r, h, sender, body); err != nil {
		return request{}, err
	}
	payload, err := payloadOf(r.Header, body)
	if err != nil {
		return request{}, err
	}
	sent := sender.unwrap(r.Header, payload)
	eventType := r.Header.Get(sender.typeHeader)
	if eventType != "" && !manifest.IsEventType(eventType) {
		return request{}, fault.New(fault.InvalidField, "%s is not a type of event", sender.typeHeader)
	}
	listed := len(h.Events) == 0 || slices.Contains(h.Events, eventType)
	if sent.ignored || !listed || !matches(sent.payload, h.Match) {
		return request{challenge: sent.challenge}, nil
	}
	e := &Event{TriggerID: h.ID, Key: sent.key, Type: eventType, Payload: sent.payload}
	if err := h.name(e); err != nil {
		return request{}, err
	}
	if len(body) > maxBodyBytes && len(e.Payload) > maxBodyBytes {
		e.Payload, err = shorten(e.Payload)
	}
	return request{event: e}, err
}

// name gives an event the id and the thread that the trigger's templates find in it.
func (h hook) name(e *Event) error {
	scope := template.Scope{"payload": e.Payload}
	if h.EventID != "" {
		id, err := template.KeyOf(h.EventID, scope)
		if err != nil {
			return fault.New(fault.As(err).Code, "the event has no id: %v", err)
		}
		e.Key = id.Exact()
	}
	if len(e.Key) > maxKeyBytes || !utf8.ValidString(e.Key) {
		e.Key = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(e.Key)))
	}
	if h.Thread != "" {
		thread, err := template.KeyOf(h.Thread, scope)
		if err != nil {
			return fault.New(fault.As(err).Code, "the event names no thread: %v", err)
		}
		e.Thread = thread
	}
	return nil
}

func (w *Webhooks) authenticate(r *http.Request, h hook, sender scheme, body []byte) error {
	if h.HMACSecret == "" {
		// Any page that the user opens can post to a loopback port. Browsers name
		// the page in Origin, and no other sender does.
		if r.Header.Get("Origin") != "" {
			return fault.New(fault.Forbidden, "a webhook without hmac_secret takes no requests from web pages")
		}
		if !h.AnyUser && isStranger(r.Context()) {
			return fault.New(fault.Forbidden, "a webhook without hmac_secret takes requests only from the host's own user, unless it has any_user: true")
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
