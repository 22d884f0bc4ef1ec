package template

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

var scope = Scope{
	"args": json.RawMessage(`{"text": "a \"b\" <{{result.id}}>", "big": 9007199254740993, "price": 1.10,
		"none": null, "items": [{"id": 7}, "x"]}`),
	"result": json.RawMessage(` {"id": "ch_1"} `),
}

func TestText(t *testing.T) {
	for tmpl, want := range map[string]string{
		"":                                     "",
		"plain }} text":                        "plain }} text",
		"{{ result.id }}/{{args.price}}":       "ch_1/1.10",
		"{{args.text}}":                        `a "b" <{{result.id}}>`,
		"{{args.items[0].id}}{{args.items.1}}": "7x",
		"{{args.items}} {{args.none}}":         `[{"id":7},"x"] null`,
		"{{{result.id}}}":                      "{ch_1}",
	} {
		if got, err := Text(tmpl, scope); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", tmpl, got, err, want)
		}
	}
	for _, tmpl := range []string{"{{args.gone}}", "{{args.items.2}}", "{{args.items.-1}}", "{{args.none.a}}", "{{other}}"} {
		if _, err := Text(tmpl, scope); !fault.Is(err, fault.MissingField) {
			t.Errorf("%q: got %v", tmpl, err)
		}
	}
}

func TestJSON(t *testing.T) {
	for tmpl, want := range map[string]string{
		`{"z": "{{args.big}}", "a": ["{{args.price}}", 2.50, null]}`:           `{"z":9007199254740993,"a":[1.10,2.50,null]}`,
		`{"a": "{{args.gone}}", "b": "{{args.none}}", "c": "{{args.gone.x}}"}`: `{"b":null}`,
		`{"{{args.big}}": "say {{args.text}}"}`:                                `{"{{args.big}}":"say a \"b\" <{{result.id}}>"}`,
		`"{{result}}"`:                                                         `{"id":"ch_1"}`,
		``:                                                                     ``,
	} {
		if got, err := JSON(json.RawMessage(tmpl), scope); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", tmpl, got, err, want)
		}
	}
	for _, tmpl := range []string{`{"a":"{{result.gone}}"}`, `{"a":"x{{args.gone}}"}`, `["{{args.gone}}"]`, `"{{args.gone}}"`, `{`, `"{{"`} {
		if got, err := JSON(json.RawMessage(tmpl), scope); fault.As(err) == nil {
			t.Errorf("%s: got %s, %v", tmpl, got, err)
		}
	}
}

func TestCheck(t *testing.T) {
	if err := Check("{{args.a[1].b}} {{result}}", "args", "result"); err != nil {
		t.Error(err)
	}
	for _, tmpl := range []string{"{{result.id}}", "{{args.a", "{{}}", "{{args..a}}", "{{args.a | upper}}", "{{args[x]}}"} {
		if f := fault.As(Check(tmpl, "args")); f == nil || f.Hint == "" {
			t.Errorf("%q: got %v", tmpl, f)
		}
	}
}

func TestLookup(t *testing.T) {
	for path, want := range map[string]string{"[0].a": "1.0", "0.b": "null", "": `[{"a":1.0,"b":null}]`, "0.A": "", "a": ""} {
		if got, ok := Lookup(json.RawMessage(`[{"a":1.0,"b":null}]`), path); string(got) != want || ok != (want != "") {
			t.Errorf("%q: got %s, %v", path, got, ok)
		}
	}
}

func TestEqual(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`{"a":1.10,"b":["\u0041"]}`, `{ "b":["A"], "a":11e-1 }`, true},
		{`-0.0`, `0`, true},
		{`10E+999999998`, `1e999999999`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`-1`, `1`, false},
		{`"1"`, `1`, false},
		{`true`, `[true]`, false},
		{`{"a":null}`, `{}`, false},
		{`null`, ``, false},
		{`1 2`, `1`, false},
	} {
		if got := Equal(json.RawMessage(c.a), json.RawMessage(c.b)); got != c.want {
			t.Errorf("%s and %s: got %v", c.a, c.b, got)
		}
	}
}

func TestFurtherSources(t *testing.T) {
	for tmpl, want := range map[string]string{
		`{"a":"{{result.id || args.big}}"}`:                `{"a":"ch_1"}`,
		`{"a":"{{metadata.id||result.gone || args.big}}"}`: `{"a":9007199254740993}`,
		`{"a":"id {{args.none || result.id}}"}`:            `{"a":"id ch_1"}`,
		`{"a":"{{args.none || result.gone}}"}`:             `{"a":null}`,
		`{"a":"{{result.gone || null}}"}`:                  `{"a":null}`,
		`{"a":"{{result.gone || omit}}"}`:                  `{}`,
		`{"a":"{{args.none || omit}}"}`:                    `{"a":null}`,
		`{"a":"{{result.gone || args.gone}}"}`:             `{}`,
		`{"a":"{{args.gone || result.gone}}"}`:             ``,
	} {
		if got, err := JSON(json.RawMessage(tmpl), scope); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %s, %v; want %s", tmpl, got, err, want)
		}
	}
	for _, tmpl := range []string{"{{args.a || result.id}}", "{{args.a ||}}", "{{|| args.a}}", "{{null}}", "{{args.a || null || args.b}}"} {
		if Check(tmpl, "args") == nil {
			t.Errorf("%q passes", tmpl)
		}
	}
	if diff := cmp.Diff([]string{"a.b.0", "c"}, Refs(json.RawMessage(`"{{a.b[0] || c || null}}"`))); diff != "" {
		t.Error(diff)
	}
}
