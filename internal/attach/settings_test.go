package attach

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

func apply(t *testing.T) func(Edit, error) bool {
	return func(edit Edit, err error) bool {
		t.Helper()
		must(t, err)
		must(t, edit.Apply())
		return edit.Changes()
	}
}

func TestDetachLeavesTheSettingsAsTheyWere(t *testing.T) {
	for name, before := range map[string]string{
		"no file":     "",
		"on one line": `{"z":1e400,"a":"\u00e9 <&>"}`,
		"comments":    "// Mine.\n{\n    \"theme\": \"dark\" // Always.\n}\n",
		"other hooks": "{\r\n\t\"hooks\": {\r\n\t\t\"SessionEnd\": [{\"hooks\": [{\"command\": \"my hook gemini\"}]}],\r\n\t\t\"disabled\": []\r\n\t}\r\n}",
	} {
		for _, program := range programs {
			t.Run(name+"/"+program.Name, func(t *testing.T) {
				root := workspace.RealPath(t.TempDir())
				path := filepath.Join(root, program.Settings)
				if before != "" {
					save(t, path, before)
				}
				command := "'/new place/unstitch' hook " + program.Name
				apply(t)(program.AddHooks(root, "/old/unstitch hook "+program.Name+" --data /d"))
				apply(t)(program.AddHooks(root, command))
				if apply(t)(program.AddHooks(root, command)) {
					t.Error("attaching again changed the file")
				}
				after, _ := os.ReadFile(path)
				if strings.Count(string(after), "unstitch") != len(program.events) || strings.Contains(string(after), "/old/") {
					t.Errorf("the hooks are not there once each:\n%s", after)
				}
				if value, err := hujson.Parse(after); err != nil || name != "comments" && (!value.IsStandard() || !json.Valid(after)) {
					t.Errorf("the file is not JSON:\n%s", after)
				}
				apply(t)(program.RemoveHooks(root))
				after, _ = os.ReadFile(path)
				if left, _ := os.ReadDir(root); string(after) != before || before == "" && len(left) > 0 {
					t.Errorf("detach left %q and %v", after, left)
				}
			})
		}
	}
}

func TestSettingsThatCannotBeUnderstoodAreRefused(t *testing.T) {
	for _, content := range []string{`{"a":`, `[]`, `{"hooks": []}`, `{"hooks": {"Stop": "x"}}`, strings.Repeat(" ", maxSettings+1)} {
		root := t.TempDir()
		save(t, filepath.Join(root, programs[0].Settings), content)
		if _, err := programs[0].AddHooks(root, "unstitch hook claude"); fault.As(err) == nil {
			t.Errorf("%.20q gave %v", content, err)
		}
	}
}

func TestAnEditKeepsWhatWasSavedMeanwhile(t *testing.T) {
	edit, err := programs[0].AddHooks(t.TempDir(), "unstitch hook claude")
	must(t, err)
	save(t, edit.Path, `{"new": 1}`)
	if err := edit.Apply(); !fault.Is(err, fault.FileConflict) {
		t.Errorf("got %v", err)
	}
}
