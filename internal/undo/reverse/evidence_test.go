package reverse

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func TestWhatAReadShows(t *testing.T) {
	const before = `{"address":"home","name":"Ann","tags":["a"],"updated_at":1}`
	const after = `{"address":"wrong","name":"Ann","tags":["a"],"updated_at":2}`
	for _, c := range []struct {
		name, args, after, now string
		// want is nil if there is no evidence.
		want []string
	}{
		{"as the effect left it", `{"a":"{{before.address}}"}`, after, after, []string{"not back address"}},
		{"back", `{"a":"{{before.address}}"}`, after, before, []string{}},
		{"corrected", `{"a":"{{before.address}}"}`, after, `{"address":"new"}`, []string{"not back address", "changed address"}},
		{"another field, which the reverse leaves", `{"a":"{{before.address}}"}`, after, `{"address":"wrong","name":"Bo"}`, []string{"not back address"}},
		{"another field, which it would overwrite", `{"a":"{{before.address}} {{before.name}}"}`, after, `{"address":"wrong","name":"Bo"}`, []string{"not back address", "changed name"}},
		{"a whole record, with a new time", `{"all":"{{before}}"}`, after, `{"address":"home","name":"Ann","tags":["a"],"updated_at":3}`, []string{}},
		{"deleted since", `{"a":"{{before.address}}"}`, after, "", []string{"not back address", "changed address"}},
		{"deleted by the effect", `{"a":"{{before.tags[0]}}"}`, "", "", []string{"not back tags.0"}},
		{"the effect changed none of them", `{"a":"{{before.name}}"}`, after, after, []string{}},
		{"the effect changed none, and a person has", `{"a":"{{before.name}}"}`, after, `{"name":"Bo"}`, []string{"changed name"}},
		{"the effect shows only later", `{"a":"{{before.name}}"}`, after, `{"name":"Cy"}`, []string{}},
		{"the reverse takes none", `{"id":"{{args.id}}"}`, after, after, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			call := Call{Deployment: &manifest.Deployment{}, Scope: Scope(json.RawMessage(`{"fields":{"name":"Cy"}}`), nil), Before: json.RawMessage(before)}
			call.Tool.Rules.Compensate = &manifest.OtherCall{Tool: "restore", Args: json.RawMessage(c.args)}
			reading := func(result string) record.Reading {
				return record.Reading{Result: json.RawMessage(result), Missing: result == ""}
			}
			var got []string
			if evidence := call.Evidence(new(reading(c.after)), record.Compensation{Tool: "restore"}); evidence != nil {
				got = []string{}
				finding := evidence.Judge(reading(c.now))
				for _, f := range finding.NotBack {
					got = append(got, "not back "+f.Path)
				}
				for _, f := range finding.Changed {
					got = append(got, "changed "+f.Path)
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
