package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// placeholder matches a ${VAR} at the start of a text.
var placeholder = regexp.MustCompile(`^\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

var defaultPorts = map[string]int{"http": 80, "https": 443}

// address is a normalised URL. A request is sent to the address that was
// matched, never to the text it came from, so the two cannot differ.
type address struct {
	scheme string
	// host is in lower case, with its port unless that is the scheme's own.
	host string
	// segments are escaped and hold no dot segment. A trailing slash is a last,
	// empty segment.
	segments []string
	query    string
}

func parseAddress(text string) (address, error) {
	u, err := url.Parse(text)
	if err != nil {
		return address{}, errors.Unwrap(err)
	}
	usual, known := defaultPorts[u.Scheme]
	switch {
	case !known || u.Hostname() == "":
		return address{}, errors.New("it must start with http:// or https:// and a host")
	case u.User != nil:
		return address{}, errors.New("it holds a user name or password")
	}
	a := address{scheme: u.Scheme, host: lowerASCII(u.Hostname())}
	if strings.Contains(a.host, ":") {
		a.host = "[" + a.host + "]"
	}
	if u.Port() != "" {
		port, err := strconv.Atoi(u.Port())
		if err != nil || port < 1 || port > 65535 {
			return address{}, errors.New("its port is out of range")
		}
		if port != usual {
			a.host += ":" + strconv.Itoa(port)
		}
	}
	// A semicolon is escaped because some servers take it for an ampersand.
	a.query = escape(u.RawQuery, "%!$&'()*+,/:=?@[]")
	a.segments, err = splitPath(cmp.Or(u.RawPath, u.EscapedPath()))
	return a, err
}

func splitPath(path string) ([]string, error) {
	var segments []string
	written := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range written {
		segment = normaliseSegment(segment)
		if segment != "." && segment != ".." {
			if climbs(segment) {
				return nil, fmt.Errorf("a server could read its path segment %q as a step to another directory", segment)
			}
			segments = append(segments, segment)
			continue
		}
		if segment == ".." && len(segments) > 0 {
			segments = segments[:len(segments)-1]
		}
		if i == len(written)-1 {
			segments = append(segments, "")
		}
	}
	return segments, nil
}

// normaliseSegment gives equal segments one spelling. A ${VAR} stays as it is
// and an escaped one stays escaped: only the first matches a grant's.
func normaliseSegment(segment string) string {
	var out strings.Builder
	for rest := segment; rest != ""; {
		size := 1
		if b, ok := escapedByte(rest); ok {
			size = len("%00")
			out.WriteString(escape(string([]byte{b}), ""))
		} else if rest[0] == '$' && placeholder.MatchString(rest) {
			size = strings.IndexByte(rest, '}') + 1
			out.WriteString(rest[:size])
		} else {
			out.WriteString(escape(rest[:1], pathMarks))
		}
		rest = rest[size:]
	}
	return out.String()
}

// climbs reports whether a segment hides a dot segment from us that a server
// may still see: behind an escaped slash or a backslash, before a semicolon, or
// escaped more than once.
func climbs(segment string) bool {
	const maxLayers = 4
	for layer := 0; ; layer++ {
		plain := unescape(segment)
		if plain == segment {
			break
		}
		if layer == maxLayers {
			return true
		}
		segment = plain
	}
	pieces := strings.FieldsFunc(segment, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.ContainsFunc(pieces, func(piece string) bool {
		if end := strings.IndexAny(piece, ";?#\x00"); end >= 0 {
			piece = piece[:end]
		}
		return strings.TrimSpace(piece) == ".."
	})
}

func (a address) origin() string { return a.scheme + "://" + a.host }

func (a address) path() string { return "/" + strings.Join(a.segments, "/") }

func (a address) String() string {
	if a.query == "" {
		return a.origin() + a.path()
	}
	return a.origin() + a.path() + "?" + a.query
}

// without returns the address less the query parameters that a grant sets.
func (a address) without(parameters map[string]string) address {
	a.query = strings.Join(slices.DeleteFunc(strings.Split(a.query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name = unescape(strings.ReplaceAll(name, "+", " "))
		for set := range parameters {
			if strings.EqualFold(set, name) {
				return true
			}
		}
		return false
	}), "&")
	return a
}

// pathMarks may stand unescaped in a path segment.
const pathMarks = "!$&'()*+,;=:@"

// escape percent-encodes all but the unreserved characters and those in keep.
func escape(text, keep string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		switch {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9',
			strings.IndexByte("-._~", b) >= 0, strings.IndexByte(keep, b) >= 0:
			out.WriteByte(b)
		default:
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return out.String()
}

// unescape decodes what it can and keeps the rest, as a lenient server does.
func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		b, ok := escapedByte(text[i:])
		if !ok {
			out.WriteByte(text[i])
			continue
		}
		out.WriteByte(b)
		i += 2
	}
	return out.String()
}

func escapedByte(text string) (byte, bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	b, err := strconv.ParseUint(text[1:3], 16, 8)
	return byte(b), err == nil
}

// lowerASCII leaves other letters alone, since folding them can turn one host's
// name into another's.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
