package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// pythonclient puts a Python with the client and its frameworks first on the PATH. The frameworks
// are kept in the user's cache, and the client's wheel is built and installed each time.
func pythonclient(ts *testscript.TestScript, _ []string) {
	t := testOf(ts)
	testwasm.NeedPackages(t)
	env := filepath.Join(check.Must(os.UserCacheDir())(t), "unstitch-test", "python")
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `[ -x "$1/bin/pip" ] || python3 -m venv "$1"
		"$1/bin/pip" install --quiet pytest mypy "$2[langchain,openai-agents,pydantic-ai]"`, "sh", env, filepath.Join(ts.Getenv("REPO"), "clients", "python"))
	if out, err := cmd.CombinedOutput(); err != nil {
		ts.Fatalf("%v\n%s", err, out)
	}
	ts.Setenv("PATH", filepath.Join(env, "bin")+string(os.PathListSeparator)+ts.Getenv("PATH"))
}
