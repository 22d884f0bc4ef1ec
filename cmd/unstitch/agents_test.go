package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// agent is a real coding agent, and the names of its tools.
type agent struct {
	name, npmPackage string
	// shell returns the call that runs a command, and write the one that makes a file.
	shell func(command string) model.Call
	write func(path, line string) model.Call
}

var agents = []agent{{
	name: "claude", npmPackage: "@anthropic-ai/claude-code@2.1.358",
	shell: func(command string) model.Call { return callOf("Bash", "command", command) },
	write: func(path, line string) model.Call { return callOf("Write", "file_path", path, "content", line+"\n") },
}, {
	name: "codex", npmPackage: "@openai/codex@0.177.3",
	shell: func(command string) model.Call { return callOf("exec_command", "cmd", command) },
	write: func(path, line string) model.Call {
		return model.Call{Tool: "apply_patch", Args: fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n", path, line)}
	},
}, {
	name: "gemini", npmPackage: "@google/gemini-cli@0.72.0",
	shell: func(command string) model.Call { return callOf("run_shell_command", "command", command) },
	write: func(path, line string) model.Call {
		return callOf("write_file", "file_path", path, "content", line+"\n")
	},
}, {
	name: "copilot", npmPackage: "@github/copilot@1.0.102",
	shell: func(command string) model.Call { return callOf("bash", "command", command, "description", "Work") },
	write: func(path, line string) model.Call { return callOf("create", "path", path, "file_text", line+"\n") },
}, {
	name: "opencode", npmPackage: "opencode-ai@1.19.5",
	shell: func(command string) model.Call { return callOf("bash", "command", command) },
	write: func(path, line string) model.Call { return callOf("write", "filePath", path, "content", line+"\n") },
}}

// callOf takes the arguments' names and values in turn.
func callOf(tool string, pairs ...string) model.Call {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	text, _ := json.Marshal(args) // Strings always encode.
	return model.Call{Tool: tool, Args: string(text)}
}

// sandboxed is set for the copy of the test that runs in the sandbox.
const sandboxed = "UNSTITCH_TEST_SANDBOXED"

// programInSandbox is where that copy finds the small program, since it cannot build one.
const programInSandbox = "/test/unstitch"

// TestRealAgents attaches each program, and has it work for a scripted model. The test runs
// itself again in a sandbox, so that the model is on the only network that the program has.
func TestRealAgents(t *testing.T) {
	if testing.Short() {
		t.Skip("the programs are large, and slow to start")
	}
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			if os.Getenv(sandboxed) == "" {
				testwasm.NeedPackages(t)
				testshell.Need(t)
				t.Parallel()
				runInSandbox(t, testwasm.NPM(t, a.npmPackage))
				return
			}
			server := modeltest.StartForAgent(t)
			testscript.Run(t, testscript.Params{
				Files:     []string{"testdata/agents/turns.txtar"},
				Condition: func(name string) (bool, error) { return name == a.name, nil },
				Setup: func(env *testscript.Env) error {
					env.Setenv("AGENT", a.name)
					env.Setenv("MODEL", server.URL)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"await":   plain(await),
					"capture": plain(capture),
					"cue":     plain(func(ts *testscript.TestScript, args []string) { server.Cue(args[0], a.reply(ts, args[1:])) }),
					"request": plain(func(ts *testscript.TestScript, args []string) {
						ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(server.LastRequest()), 0o600))
					}),
				},
			})
		})
	}
}

// reply reads the actions of one reply: say TEXT, shell COMMAND, write PATH LINE, call TOOL JSON.
func (a agent) reply(ts *testscript.TestScript, words []string) (reply model.Reply) {
	next := func() string {
		word := words[0]
		words = words[1:]
		return word
	}
	for len(words) > 0 {
		switch action := next(); action {
		case "say":
			reply.Text = next()
		case "shell":
			reply.Calls = append(reply.Calls, a.shell(next()))
		case "write":
			reply.Calls = append(reply.Calls, a.write(ts.MkAbs(next()), next()))
		case "call":
			reply.Calls = append(reply.Calls, model.Call{Tool: next(), Args: next()})
		default:
			ts.Fatalf("there is no action %q", action)
		}
	}
	return reply
}

// runInSandbox runs the calling test with only loopback, an empty environment, and nothing of
// this machine's but its programs.
func runInSandbox(t *testing.T, modules string) {
	self, err := os.Executable()
	node, noNode := exec.LookPath("node")
	small, noSmall := exec.LookPath("unstitch")
	users := filepath.Join(t.TempDir(), "passwd")
	if err := errors.Join(err, noNode, noSmall, os.WriteFile(users, []byte("test:x:1000:1000::/scratch:/bin/bash\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields(`--unshare-all --die-with-parent --new-session --uid 1000 --gid 1000 --clearenv
		--proc /proc --dev /dev --tmpfs /tmp --tmpfs /scratch --chdir /test
		--setenv HOME /scratch --setenv GOTMPDIR /scratch --setenv PATH /test/bin:/test/node_modules/.bin:/usr/bin:/bin --setenv ` + sandboxed + ` 1`)
	for _, system := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl/certs"} {
		args = append(args, "--ro-bind-try", system, system)
	}
	// A Node.js that is not the system's may have its libraries beside it.
	args = append(args, "--ro-bind-try", filepath.Dir(node)+"/../lib", "/test/lib")
	for inside, outside := range map[string]string{
		"/test/suite": self, "/test/bin/node": node, "/test/node_modules": modules, "/test/testdata": "testdata", "/etc/passwd": users,
		programInSandbox: small,
	} {
		args = append(args, "--ro-bind", outside, inside)
	}
	args = append(args, "/test/suite", "-test.v", "-test.timeout", (3 * patience).String(), "-test.run", "^"+t.Name()+"$")
	out, err := exec.CommandContext(t.Context(), "bwrap", args...).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+"/turns") {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}
