package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/trigger"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Deliver posts one notification, and returns the receiver's status.
func (r *Runner) Deliver(ctx context.Context, n wire.Notification) (status int, err error) {
	d, err := undo.Read(ctx, r.core, n.Name, func(tx *journal.Snapshot) (*manifest.Deployment, error) { return tx.Deployment(n.Deployment) })
	if err != nil {
		return 0, err
	}
	address, errURL := r.core.Secrets.Expand(d.Manifest.Notify[n.Index].URL)
	secret, errSecret := r.core.Secrets.Expand(d.Manifest.Notify[n.Index].Secret)
	if err := errors.Join(errURL, errSecret); err != nil {
		return 0, &undo.RetryError{Message: fault.Explain(err)}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(n.Event))
	if err != nil {
		return 0, fault.New(fault.InvalidField, "the notify URL is invalid")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", n.ID)
	if secret != "" {
		req.Header.Set(trigger.SignatureHeader, trigger.Sign(secret, n.Event))
	}
	client := http.Client{Transport: r.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		// The outer error quotes the URL, which may be a credential.
		err = cause.Err
	}
	if err != nil {
		return 0, &undo.RetryError{Message: err.Error()}
	}
	_ = resp.Body.Close() // Only the status matters.
	if resp.StatusCode/100 == 2 {
		return resp.StatusCode, nil
	}
	wait := egress.RetryAfter(egress.Response{Headers: map[string]string{"retry-after": resp.Header.Get("Retry-After")}})
	return 0, &undo.RetryError{Message: fmt.Sprintf("the receiver answered %d", resp.StatusCode), After: min(wait, time.Hour)}
}
