package plugins_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

type declared = map[string]manifest.Tool

func TestManifestAdjustsToolsForOneAgentOnly(t *testing.T) {
	p := loadFile(t, testwasm.Conformance(t))
	schema := json.RawMessage(`{"required":["text"]}`)
	p.Plugin.Tools = declared{"echo": {Description: "Repeats.", InputSchema: schema, Hidden: new(true)}, "again": {Export: "echo"}}
	tools := p.tools()
	if echo := tools[0]; echo.Description != "Repeats." || string(echo.InputSchema) != string(schema) || !echo.Hidden {
		t.Errorf("got %+v", echo)
	}
	if again := tools[len(tools)-1]; again.Name != "again" || again.Export != "echo" {
		t.Errorf("got %+v", again)
	}
	p.Plugin.Tools = nil
	if echo := p.tools()[0]; echo.Description != "Returns the text." || echo.Hidden {
		t.Errorf("the adjustment stayed: %+v", echo)
	}
}

func TestUnusableToolsAreRefused(t *testing.T) {
	module := load(t, trivial).module
	withSchema := func(text string) manifest.Plugin {
		return manifest.Plugin{Tools: declared{"run": {InputSchema: json.RawMessage(text)}}}
	}
	for want, spec := range map[string]manifest.Plugin{
		"The module exports: run":     {},
		`Did you mean "run"?`:         {Tools: declared{"rnu": {}}},
		`has no export "walk"`:        {Tools: declared{"go": {Export: "walk"}}},
		"cannot be a tool's name":     {Tools: declared{"a b": {Export: "run"}}},
		`compensated by "undo"`:       {Tools: declared{"run": {Compensate: &manifest.OtherCall{Tool: "undo"}}}},
		"is not builtin:http":         {Tools: declared{"run": {Request: &manifest.Request{}}}},
		"not a WASI command":          {Command: true},
		"64 KiB of memory to start":   {Limits: manifest.Limits{Memory: 1024}},
		"must describe an object":     withSchema(`{"type":"string"}`),
		"must stay inside the schema": withSchema(`{"$ref":"other.json"}`),
	} {
		_, err := module.Tools(t.Context(), spec)
		wantFault(t, err, fault.InvalidPlugin, want)
	}
	for want, describe := range map[string]assembly{
		"not a list of tools":            {code: i32(0)},
		"describe export failed":         {code: opUnreachable},
		"not available while describing": {imports: []string{importDelete}, code: i64(0) + call(0) + i32(0)},
	} {
		describe.export = "describe"
		_, err := load(t, describe.bytes()).module.Tools(t.Context(), manifest.Plugin{})
		wantFault(t, err, fault.InvalidPlugin, want)
	}
}

func TestCheckArgs(t *testing.T) {
	tool := guest.Tool{Name: "pay", InputSchema: json.RawMessage(
		`{"type":"object","properties":{"amount":{"type":"integer","maximum":9007199254740992}},"required":["amount"]}`)}
	if err := shared.CheckArgs(tool, []byte(`{"amount":9007199254740992}`)); err != nil {
		t.Error(err)
	}
	for _, c := range []struct {
		args string
		code fault.Code
		want string
	}{
		{`{}`, fault.InvalidField, "missing property 'amount'"},
		{`{"amount":"1"}`, fault.InvalidField, "amount: got string, want integer"},
		{`{"amount":9007199254740993}`, fault.InvalidField, "amount: maximum"},
		{`[]`, fault.InvalidField, "must be a JSON object"},
		{`{"amount":`, fault.InvalidJSON, "not valid JSON"},
		{`{"amount":1,"amount":2}`, fault.InvalidJSON, "appears twice"},
		{`{"amount":1e999999}`, fault.InvalidJSON, "out of range"},
		{"{\"a\":\"\xff\"}", fault.InvalidJSON, "not UTF-8"},
		{strings.Repeat("[", 65), fault.TooLarge, "64 levels"},
		{strings.Repeat(" ", 4<<20+1), fault.TooLarge, "4 MiB"},
	} {
		wantFault(t, shared.CheckArgs(tool, []byte(c.args)), c.code, c.want)
	}
}

func TestNullStandsForALeftOutArgument(t *testing.T) {
	tool := guest.Tool{InputSchema: []byte(`{"type":"object","required":["id"],"properties":{
		"id": {"type":"integer"}, "note": {"type":"string"}, "due": {"type":["string","null"]}, "any": {},
		"items": {"type":"array","items":{"type":"object","properties":{"size":{"enum":["S","L"]}}}}}}`)}
	for args, want := range map[string]string{
		`{"id":9007199254740993,"note":null,"due":null,"any":null}`: `{"any":null,"due":null,"id":9007199254740993}`,
		`{"id":1,"note":"<","items":[{"size":null}]}`:               `{"id":1,"items":[{}],"note":"<"}`,
		`{"id": 1, "due": null}`:                                    "",
		`{"id":null}`:                                               "",
		`{"id":1,"items":[null]}`:                                   "",
		`{"id":1,"note":"a","note":null}`:                           "",
	} {
		if got := string(shared.DropNulls(tool, []byte(args))); got != cmp.Or(want, args) {
			t.Errorf("%s became %s", args, got)
		}
	}
}
