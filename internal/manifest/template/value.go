package template

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

var brackets = strings.NewReplacer("[", ".", "]", "")

// Lookup returns the value at a path such as "items.0.id" or "items[0].id",
// byte for byte. The empty path is the document itself.
func Lookup(doc json.RawMessage, path string) (json.RawMessage, bool) {
	return descend(doc, steps(path))
}

func steps(path string) []string {
	if path == "" {
		return nil
	}
	return strings.Split(strings.TrimPrefix(brackets.Replace(path), "."), ".")
}

func descend(doc json.RawMessage, keys []string) (json.RawMessage, bool) {
	if !json.Valid(doc) {
		return nil, false
	}
	doc = bytes.TrimSpace(doc)
	for _, key := range keys {
		doc = child(doc, key)
		if doc == nil {
			return nil, false
		}
	}
	return doc, true
}

func child(doc json.RawMessage, key string) json.RawMessage {
	if doc[0] == '[' {
		var items []json.RawMessage
		i, err := strconv.Atoi(key)
		if err != nil || json.Unmarshal(doc, &items) != nil || i < 0 || i >= len(items) {
			return nil
		}
		return items[i]
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(doc, &members) != nil {
		return nil
	}
	return members[key]
}

// Equal reports whether two documents mean the same. Spacing, escapes and the
// order of keys do not count, and numbers compare exactly: 1.10 equals 1.1, and
// 9007199254740993 does not equal 9007199254740992. What is not JSON equals only
// its own bytes.
func Equal(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, okA := decode(a)
	y, okB := decode(b)
	return okA && okB && equal(x, y)
}

func decode(doc json.RawMessage) (value any, ok bool) {
	dec := json.NewDecoder(bytes.NewReader(doc))
	dec.UseNumber()
	ok = json.Valid(doc) && dec.Decode(&value) == nil
	return value, ok
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && canonical(a) == canonical(b)
	}
	return a == b
}

// canonical writes a number as its significant digits and an exponent. It never
// computes the value, which for 1e999999999 would take all memory.
func canonical(n json.Number) string {
	text, negative := strings.CutPrefix(strings.ToLower(n.String()), "-")
	mantissa, power, _ := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent := big.NewInt(int64(len(padded) - len(digits) - len(fraction)))
	if written, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, written)
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + exponent.String()
}
