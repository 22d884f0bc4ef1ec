package egress

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const idempotencyHeader = "idempotency-key"

// routingHeaders make a server act on another host, path or method than the one
// that was granted.
var routingHeaders = []string{
	"host", "x-forwarded-host", "x-original-url", "x-rewrite-url",
	"x-http-method", "x-http-method-override", "x-method-override",
}

// transportHeaders belong to the connection, and are dropped. Accept-Encoding is
// among them because a secret could not be found in a body that stayed packed.
var transportHeaders = []string{
	"accept-encoding", "connection", "content-length", "expect", "keep-alive",
	"proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

// pluginHeaders returns those of a plugin's headers that are sent, under
// lower-case names.
func pluginHeaders(written map[string]string, g grant, effect bool) (map[string]string, error) {
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		lower, value := strings.ToLower(name), written[name]
		switch {
		case !validToken(name) || !validValue(value):
			return nil, malformedHeader(name)
		case slices.Contains(routingHeaders, strings.ReplaceAll(lower, "_", "-")):
			return nil, fault.New(fault.Forbidden, "a plugin cannot set the header %s", name).
				WithHint("Use the method and URL that the request is meant for.")
		case g.setsHeader(name), slices.Contains(transportHeaders, lower), effect && lower == idempotencyHeader:
			continue
		}
		if earlier, ok := kept[lower]; ok {
			value = earlier + ", " + value
		}
		kept[lower] = value
	}
	return kept, nil
}

func malformedHeader(name string) error {
	return fault.New(fault.InvalidField, "the header %q is malformed", name).
		WithHint("A header is a name without spaces and one line of text.")
}

// validMethod leaves out CONNECT, which opens a tunnel, and TRACE, which
// returns the host's headers.
func validMethod(method string) bool {
	return validToken(method) && !strings.Contains(method, "*") &&
		!strings.EqualFold(method, http.MethodConnect) && !strings.EqualFold(method, http.MethodTrace)
}

func validToken(text string) bool {
	return text != "" && escape(text, "!#$%&'*+^`|") == text
}

func validValue(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
