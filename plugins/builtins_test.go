package plugins_test

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/plugins/builtin"
)

func TestEachBuiltinOffersItsOwnTools(t *testing.T) {
	loadBuiltin(t, "state").wantTools("update_state")
	loadBuiltin(t, "messages").wantTools("send_message")
	loadBuiltin(t, "http").wantTools("http_request")

	files := loadBuiltin(t, "files")
	files.Plugin.Files = manifest.Read
	files.Plugin.Tools = map[string]manifest.Tool{"save": {Export: "write_file"}, "edit_file": {Description: "Edits."}}
	files.wantTools("read_file list_files search_files")
	files.Plugin.Files = manifest.Write
	files.wantTools("read_file list_files search_files write_file edit_file patch_apply move_file delete_file save")

	files.Plugin.Tools = map[string]manifest.Tool{"update_state": {}}
	_, err := files.module.Tools(t.Context(), files.Plugin)
	wantFault(t, err, fault.InvalidPlugin, `has no tool "update_state"`)

	if _, _, ok := builtin.Module("shell"); ok {
		t.Error("an unknown built-in has a module")
	}
}

func TestDeclaredRequestsWithholdTheRawTool(t *testing.T) {
	p := loadBuiltin(t, "http")
	post := manifest.Tool{Request: &manifest.Request{Method: "POST", URL: "http://127.0.0.1/post"}}
	p.Plugin.Tools = map[string]manifest.Tool{"post": post}
	p.wantTools("post")
	if export := p.tools()[0].Export; export != "http_request" {
		t.Errorf("the export is %q", export)
	}

	post.Compensate = &manifest.OtherCall{Tool: "http_request"}
	p.Plugin.Tools["post"] = post
	p.wantTools("(http_request) post")

	p.Plugin.Tools["http_request"] = manifest.Tool{Hidden: new(false)}
	p.wantTools("http_request post")
}

func TestUpdateStateKeepsValuesExactly(t *testing.T) {
	p := loadBuiltin(t, "state")
	for _, value := range []string{`9007199254740993`, `1.10`, `null`, `""`, `"\u0000"`, `"🧵 <&>"`, `{"b":[1e2],"a":{}}`} {
		p.want("update_state", `{"key":"k","value":`+value+`}`, `{"updated":"k"}`)
		if got := string(p.host.state["k"]); got != value {
			t.Errorf("stored %s as %s", value, got)
		}
	}
	p.wantError("update_state", `{"key":"","value":1}`, "the key is empty")
}

func TestSendMessage(t *testing.T) {
	p := loadBuiltin(t, "messages")
	p.want("send_message", `{"topic":"prices","text":"up"}`, `{"sent_to":"prices"}`)
	p.wantEvents("message prices up")
}

func TestHTTPRequest(t *testing.T) {
	for _, c := range []struct{ args, method, body, contentType string }{
		{``, "GET", "", ""},
		{`,"method":"post","body":"a=1&b=\"2\""`, "POST", `a=1&b="2"`, ""},
		{`,"method":"PUT","body":{"n":1.10}`, "PUT", `{"n":1.10}`, "application/json"},
		{`,"method":"PUT","body":[1],"headers":{"content-type":"a/b"}`, "PUT", `[1]`, "a/b"},
	} {
		p := loadBuiltin(t, "http")
		p.want("http_request", `{"url":"http://127.0.0.1/x"`+c.args+`}`, `{"status":200,"headers":{},"body":""}`)
		if r := p.host.requests[0]; r.Method != c.method || string(r.Body) != c.body || r.Headers["content-type"] != c.contentType {
			t.Errorf("%s sent %+v", c.args, r)
		}
	}
	p := loadBuiltin(t, "http")
	for body, want := range map[string]string{`{"id": 9007199254740993}`: `{"id":9007199254740993}`, `<p>no</p>`: `"<p>no</p>"`} {
		p.host.response = egress.Response{Status: 404, Headers: map[string]string{"etag": "1"}, Body: []byte(body)}
		p.want("http_request", `{"url":"http://127.0.0.1/x"}`, `{"status":404,"headers":{"etag":"1"},"body":`+want+`}`)
	}
}
