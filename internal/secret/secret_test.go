package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const key = `sk/live+9 "é<😀>"\end`

func storeOf(values map[string]string) *Store {
	return NewStore(func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	})
}

func knowing(values ...string) *Store {
	s := NewStore(func(name string) (string, bool) { return name, true })
	s.Learn(values...)
	return s
}

func quoted(text string) string {
	out, _ := json.Marshal(text)
	return string(out[1 : len(out)-1])
}

func TestRefs(t *testing.T) {
	if got := Refs("${A} $B ${C_1}${A} ${1x} ${"); !slices.Equal(got, []string{"A", "C_1"}) {
		t.Errorf("got %q", got)
	}
}

func TestExpand(t *testing.T) {
	s := storeOf(map[string]string{"KEY": "abc${OTHER}", "OTHER": "other", "EMPTY": ""})
	if got, err := s.Expand("Bearer ${KEY}"); err != nil || got != "Bearer abc${OTHER}" {
		t.Errorf("got %q, %v", got, err)
	}
	if got := s.Redact("abc${OTHER} other"); got != Redacted+" other" {
		t.Errorf("only the value that was used is known, got %q", got)
	}
	for _, name := range []string{"EMPTY", "UNSET"} {
		_, err := s.Expand("${KEY}${" + name + "}")
		if f := fault.As(err); f == nil || !strings.Contains(f.Message, name) || f.Hint == "" {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEnvironmentAndRotation(t *testing.T) {
	s := NewStore(nil)
	for _, value := range []string{"first-value", "second-value\n"} {
		t.Setenv("UNSTITCH_TEST_SECRET", value)
		s.Learn("UNSTITCH_TEST_SECRET", "UNSTITCH_TEST_UNSET")
	}
	if got := s.Redact("first-value second-value"); got != Redacted+" "+Redacted {
		t.Errorf("got %q", got)
	}
}

func TestRedactForms(t *testing.T) {
	s := knowing(key)
	for name, form := range map[string]string{
		"plain":         key,
		"JSON":          quoted(key),
		"JSON twice":    quoted(quoted(key)),
		"ASCII JSON":    `sk\/live+9 \"\u00E9<\ud83d\ude00>\"\\end`,
		"query":         url.QueryEscape(key),
		"lower-case":    strings.ToLower(url.QueryEscape(key)),
		"path":          url.PathEscape(key),
		"path twice":    url.PathEscape(url.PathEscape(key)),
		"base64":        base64.StdEncoding.EncodeToString([]byte(key)),
		"base64 URL":    base64.RawURLEncoding.EncodeToString([]byte(key)),
		"base64, query": url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(key))),
	} {
		if got, want := s.Redact(`5% \n(`+form+`)%`), `5% \n(`+Redacted+`)%`; got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := string(s.RedactBytes([]byte(base64.StdEncoding.EncodeToString([]byte(user + key + "!")))))
		if !strings.Contains(got, Redacted) || len(got) > len(Redacted)+12 {
			t.Errorf("basic auth of %q: got %q", user, got)
		}
	}
}

func TestRedactOverlapsAndShortValues(t *testing.T) {
	if got := knowing("abcdef", "defghi", "x").Redact("x abcdefghi x"); got != "x "+Redacted+" x" {
		t.Errorf("got %q", got)
	}
}

func TestRedactJSON(t *testing.T) {
	s := knowing("token", "123456", `a","b`)
	for doc, want := range map[string]string{
		`{ "n": 1.10, "s":"\u00e9\/" }`:   `{ "n": 1.10, "s":"\u00e9\/" }`,
		`{"token": 1.10, "v":"a token."}`: `{"[REDACTED]": 1.10, "v":"a [REDACTED]."}`,
		`"\u0074ok\u0065n"`:               `"[REDACTED]"`,
		`["\token", "a","b"]`:             `["\token", "a","b"]`,
		`[123456,91234567]`:               `["[REDACTED]",91234567]`,
		`{"cut": "token`:                  `{"cut": "[REDACTED]`,
	} {
		if got := s.RedactJSON(json.RawMessage(doc)); string(got) != want {
			t.Errorf("%s: got %s, want %s", doc, got, want)
		}
	}
}

func TestNoSecretsCostNothing(t *testing.T) {
	s, doc := storeOf(nil), []byte(`{"a":"b%20c\n"}`)
	if n := testing.AllocsPerRun(10, func() { s.RedactJSON(s.RedactBytes(doc)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConcurrentUse(t *testing.T) {
	s := knowing()
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			value := fmt.Sprintf("value-%02d", i)
			s.Learn(value)
			if got := s.Redact(value); got != Redacted {
				t.Errorf("got %q", got)
			}
		})
	}
	wg.Wait()
}

func FuzzRedactJSON(f *testing.F) {
	f.Add(`\u`, `%`)
	f.Add(`"\ud83d`, `\`)
	s := knowing(key)
	f.Fuzz(func(t *testing.T, before, after string) {
		got := s.RedactJSON(json.RawMessage(`["` + quoted(before) + quoted(key) + quoted(after) + `"]`))
		var texts []string
		if err := json.Unmarshal(got, &texts); err != nil || strings.Contains(texts[0], key) {
			t.Errorf("got %s, %v", got, err)
		}
	})
}
