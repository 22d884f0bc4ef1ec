package strictyaml

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
)

// scalar returns the text as written, and false if the node is unset or not a scalar.
func (n Node) scalar(want string) (string, bool) {
	if !n.IsSet() {
		return "", false
	}
	if n.y.Kind != yaml.ScalarNode {
		n.Fail("must be %s, not %s", want, n.shape()).Hint(`Quote a value that starts with "{" or "[", or that holds ": ".`)
		return "", false
	}
	if !strings.HasPrefix(n.y.ShortTag(), "!!") {
		n.Fail("has the YAML tag %s", Quote(n.y.Tag)).Hint(`Tags are not supported. Quote a value that starts with "!".`)
		return "", false
	}
	return n.y.Value, true
}

// Text returns a scalar as it was written, so that 1.10 stays "1.10".
func (n Node) Text() string {
	s, _ := n.scalar("text")
	return s
}

// Texts returns a list of scalars. One scalar stands for a list of one.
func (n Node) Texts() []string {
	var texts []string
	for _, item := range n.OneOrMore() {
		texts = append(texts, item.Text())
	}
	return texts
}

// OneOrMore returns the items of a list, or the node itself if it is not one.
// An item may not be null.
func (n Node) OneOrMore() []Node {
	if n.IsSet() && !n.IsList() {
		return []Node{n}
	}
	items := n.List()
	for _, item := range items {
		if !item.IsSet() {
			item.Fail("is empty").Hint("Give it a value, or remove it.")
		}
	}
	return items
}

// OneOf returns one of the choices, or fallback if the node is unset.
func (n Node) OneOf(fallback string, choices ...string) string {
	s, ok := n.scalar("text")
	if !ok {
		return fallback
	}
	if !slices.Contains(choices, s) {
		hint := "Use one of: " + strings.Join(choices, ", ") + "."
		if nearest, likely := fault.Nearest(s, choices); likely {
			hint = "Did you mean " + strconv.Quote(nearest) + "? " + hint
		}
		n.Fail("cannot be %s", Quote(s)).Hint("%s", hint)
		return fallback
	}
	return s
}

// Bool also takes the yes, no, on and off of older YAML.
func (n Node) Bool(fallback bool) bool {
	s, ok := n.scalar("true or false")
	if !ok {
		return fallback
	}
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	n.Fail("must be true or false, not %s", Quote(s)).Hint("Write true or false.")
	return fallback
}

// Int returns a decimal whole number from low to high.
func (n Node) Int(fallback, low, high int) int {
	s, ok := n.scalar("a whole number")
	if !ok {
		return fallback
	}
	v, err := strconv.Atoi(s)
	if err != nil || v < low || v > high {
		n.Fail("must be a whole number from %d to %d, not %s", low, high, Quote(s)).Hint("Write digits only, with no separators.")
		return fallback
	}
	return v
}

// Float returns a number from low to high.
func (n Node) Float(low, high float64) float64 {
	s, ok := n.scalar("a number")
	if !ok {
		return 0
	}
	v, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(v) || v < low || v > high {
		n.Fail("must be a number from %g to %g, not %s", low, high, Quote(s)).Hint("Use a decimal point, as in 0.7.")
		return 0
	}
	return v
}

const (
	day         = 24 * time.Hour
	maxDuration = 36500 * day
)

var leadingDays = lazy.Regexp(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// Duration returns a positive length of time, in Go's units or in days.
func (n Node) Duration(fallback time.Duration) time.Duration {
	s, ok := n.scalar("a duration")
	if !ok {
		return fallback
	}
	rest, days := strings.ReplaceAll(s, " ", ""), 0.0
	if m := leadingDays().FindStringSubmatch(rest); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // The pattern admits only numbers.
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	if err == nil && d <= maxDuration {
		d += time.Duration(days * float64(day))
	}
	if err != nil || d <= 0 || d > maxDuration {
		n.Fail("must be a duration above zero and within 100 years, not %s", Quote(s)).
			Hint("Give a number and a unit, as in 500ms, 30s, 5m, 23h or 30d.")
		return fallback
	}
	return d
}

var (
	sizePattern = lazy.Regexp(`^(\d+(?:\.\d+)?) *([a-z]+)$`)
	sizeUnits   = map[string]float64{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

// Size returns a number of bytes. The unit is required, since a bare 256 is
// more likely to mean mebibytes than bytes.
func (n Node) Size(fallback int64) int64 {
	s, ok := n.scalar("a size")
	if !ok {
		return fallback
	}
	if m := sizePattern().FindStringSubmatch(strings.ToLower(s)); m != nil {
		count, err := strconv.ParseFloat(m[1], 64)
		if size := count * sizeUnits[m[2]]; err == nil && size >= 1 && size < 1<<53 {
			return int64(size)
		}
	}
	n.Fail("must be a size, not %s", Quote(s)).Hint("Give a number and a unit, as in 512KiB, 256MiB or 1GiB.")
	return fallback
}
