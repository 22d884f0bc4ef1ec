// Package egress owns the requests that plugins make: which grant covers one,
// whether it is an effect, and how it leaves with the host's secrets. It knows
// nothing of the journal or Temporal.
package egress

import "github.com/unstitch-dev/unstitch/internal/record"

// Request is an HTTP request as a plugin wrote it.
type Request = record.Request

// Response is a service's answer.
type Response = record.Response
