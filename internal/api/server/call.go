package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
)

// call is one request being served.
type call struct {
	*server
	w http.ResponseWriter
	r *http.Request
	// input is the request's body, with a deadline.
	input io.ReadCloser
	// size is the length of a JSON body, once it is read.
	size  int
	ctx   context.Context
	began time.Time
	token api.Token
	query url.Values
	// name is the process's.
	name string

	status int
	// changed asks for an api_request entry, in the name of actor, if the call succeeds.
	changed bool
	actor   string
}

// as returns who acts, given whom the body names.
func (c *call) as(actor string) string {
	c.actor = cmp.Or(c.token.Name, actor)
	return c.actor
}

// changing is as for a call that changes its process.
func (c *call) changing(actor string) string {
	c.changed = true
	return c.as(actor)
}

func (c *call) body(limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.input, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, api.ErrOver(limit)
	} else if err != nil {
		return nil, fault.New(fault.InvalidJSON, "the body did not arrive whole: %v", err)
	}
	c.size = len(body)
	return body, nil
}

func (c *call) decode(into any) error {
	body, err := c.body(api.LimitOf(into))
	if err != nil {
		return err
	}
	return strictjson.Decode(body, into)
}

func (c *call) reply(value any) {
	body, err := record.Encode(value)
	if err != nil {
		c.fail(err)
		return
	}
	body = append(body, '\n')
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(c.status)
	if _, err := c.w.Write(body); err != nil {
		c.Logger.Debug("the caller left before its reply", "error", err)
	}
}

// kind is the type of a query parameter, worded for an error.
type kind string

const (
	text    kind = "text"
	texts   kind = "text, which may be repeated"
	number  kind = "a whole number, not below zero"
	boolean kind = "true or false"
	instant kind = "an RFC 3339 time"
)

// params holds the query parameters that a route takes.
type params map[string]kind

func (k kind) holds(value string) bool {
	var err error
	switch k {
	case number:
		_, err = strconv.ParseUint(value, 10, 63)
	case boolean:
		_, err = strconv.ParseBool(value)
	case instant:
		_, err = time.Parse(time.RFC3339, value)
	}
	return err == nil || value == ""
}

// readQuery checks the whole query, so that the getters below cannot fail.
func (c *call) readQuery(known params) (err error) {
	c.query, err = url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return fault.New(fault.InvalidField, "the query is not valid: %.200v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		switch k, ok := known[name]; {
		case !ok:
			return fault.New(fault.UnknownField, "unknown query parameter %.60q", name).
				WithHint("This route takes: %s.", cmp.Or(strings.Join(slices.Sorted(maps.Keys(known)), ", "), "none"))
		case len(c.query[name]) > 1 && k != texts:
			return fault.New(fault.InvalidField, "%s is given more than once", name)
		case !k.holds(c.query.Get(name)):
			return fault.New(fault.InvalidField, "%s must be %s, not %.40q", name, k, c.query.Get(name))
		}
	}
	return nil
}

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.query.Get(name), 10, 64)
	return n
}

func (c *call) limit() int { return int(min(c.number("limit"), 1<<30)) }

func (c *call) flag(name string) bool {
	set, _ := strconv.ParseBool(c.query.Get(name))
	return set
}

func (c *call) instant(name string) time.Time {
	t, _ := time.Parse(time.RFC3339, c.query.Get(name))
	return t
}

// list keeps an empty list from being written as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func missing(field string) *fault.Error { return fault.New(fault.MissingField, "%s is missing", field) }
