//go:build !wasip1

package sdk_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

func schemaOf[Args any]() string {
	return string(sdk.NewTool("t", "", func(Args) (string, error) { return "", nil }).Schema())
}

type node struct {
	Children []node `json:"children,omitempty"`
}

type base struct {
	ID   string `json:"id"`
	Name int    `json:"name"`
}

func TestSchemaFollowsTheStruct(t *testing.T) {
	for _, c := range []struct{ got, properties, required string }{
		{schemaOf[struct{}](), ``, ``},
		{schemaOf[struct {
			Z       string `json:"z" description:"a < b" enum:"x,y"`
			A       *bool  `json:"a"`
			Count   uint8  `json:",omitzero"`
			Skipped int    `json:"-"`
			_       int
		}](), `"z":{"type":"string","description":"a < b","enum":["x","y"]},"a":{"type":"boolean"},"Count":{"type":"integer","minimum":0}`, `"z"`},
		{schemaOf[struct {
			When time.Time
			Raw  json.RawMessage
			Any  any
			Num  json.Number
			Big  int64 `json:",string"`
		}](), `"When":{"type":"string"},"Raw":{},"Any":{},"Num":{"type":"number"},"Big":{"type":"string"}`, `"When","Raw","Any","Num","Big"`},
		{schemaOf[struct {
			Tags []string `enum:"x"`
			Blob []byte
			By   map[string]float64
		}](), `"Tags":{"type":"array","items":{"type":"string","enum":["x"]}},"Blob":{"type":"string","description":"Base64."},` +
			`"By":{"type":"object","additionalProperties":{"type":"number"}}`, `"Tags","Blob","By"`},
		{schemaOf[node](), `"children":{"type":"array","items":{}}`, ``},
		{schemaOf[struct {
			base
			Name string `json:"name"`
		}](), `"name":{"type":"string"},"id":{"type":"string"}`, `"name","id"`},
	} {
		if c.required != "" {
			c.required = `"required":[` + c.required + `],`
		}
		if want := `{"type":"object","properties":{` + c.properties + `},` + c.required + `"additionalProperties":false}`; c.got != want {
			t.Errorf("\n got %s\nwant %s", c.got, want)
		}
	}
}

var charge = sdk.NewTool("charge", "Charges.", func(args struct{ Amount any }) (reply map[string]any, err error) {
	url, _ := sdk.Config("url")
	response, err := sdk.HTTPJSON("post", url, args)
	if err != nil {
		return nil, err
	}
	sdk.SetVar("empty", nil)
	sdk.DeleteState("old")
	sdk.SendMessage("sales", "one more")
	sdk.Logf(sdk.Info, "status %d", response.Status)
	return reply, errors.Join(sdk.SetState("last", args.Amount), response.JSON(&reply), sdk.CompensateWith("refund", reply))
})

func TestFakeRecordsACall(t *testing.T) {
	host := sdk.NewFake(t)
	host.Config["url"] = "http://127.0.0.1/charges"
	host.Respond = func(sdk.Request) sdk.Response { return sdk.Response{Status: 201, Body: []byte(`{"id":"<1>"}`)} }
	output, err := host.Call(charge, `{"Amount":9007199254740993}`)
	if err != nil {
		t.Fatal(err)
	}
	_, found := sdk.GetVar("empty")
	got := []any{output, host.Requests[0].Method, host.Requests[0].URL, string(host.State["last"]), found, host.Compensations, host.Messages, host.Logs}
	want := []any{
		`{"id":"<1>"}`, "POST", "http://127.0.0.1/charges", "9007199254740993", true,
		[]sdk.Compensation{{Tool: "refund", Args: json.RawMessage(`{"id":"<1>"}`)}},
		[]sdk.Message{{Topic: "sales", Text: "one more"}}, []string{"status 201"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestFakeKeepsOnlyTheRequestsOfAFailedCall(t *testing.T) {
	host := sdk.NewFake(t)
	host.State["old"] = json.RawMessage(`1`)
	if _, err := host.Call(charge, `{"Amount":1}`); err == nil {
		t.Fatal("an empty reply was decoded")
	}
	if keys := sdk.StateKeys(); !reflect.DeepEqual(keys, []string{"old"}) || len(host.Vars)+len(host.Messages) > 0 || len(host.Requests) != 1 {
		t.Errorf("the host holds %+v", host)
	}
}
