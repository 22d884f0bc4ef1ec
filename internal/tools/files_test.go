package tools_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// resultShown has the model call a tool, and returns the result as its next prompt holds it.
func resultShown(r *rig.Rig, a rig.Agent, tool, args string) string {
	a.Say("call " + tool + " " + args)
	return r.Prompt().Turns[0].Results[0].Content
}

func TestTheModelIsShownAFilesBytes(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/large", strings.Repeat(strings.Repeat("x", 1023)+"\n", 420))
	a := r.Deploy("p", rig.Files)
	for _, text := range []string{"{\n  \"name\": \"a\\u00e9\"\n}\n", `[1, 2]`, "12\n"} {
		r.Write("work/package.json", text)
		check.Equal(t, resultShown(r, a, "read_file", `{"path":"package.json","start_line":null,"end_line":null}`), text)
	}
	check.Contains(t, resultShown(r, a, "read_file", `{"path":"large"}`), "Read more with start_line 121.]")
}

func TestEnvFilesAreProtectedUnlessTheManifestSaysOtherwise(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/.env.local", "local")
	r.Write("work/.env.test", "test")
	a := r.Deploy("p", strings.Replace(rig.Files, "./work", `{path: ./work, protect: ["!.env.test"]}`, 1))
	check.Contains(t, resultShown(r, a, "read_file", `{"path":".env.local"}`), "the path is protected")
	check.Equal(t, resultShown(r, a, "read_file", `{"path":".env.test"}`), "test")
}

func TestNoToolWritesAProtectedPath(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("a", strings.Replace(rig.Files, "./work", "{path: ./work, protect: ['secrets/**']}", 1))
	for _, path := range []string{"secrets/key", ".env", ".git/config", "../a.agent", "other.agent", "tool.wasm"} {
		check.Contains(t, a.Call("write_file", `{"path":%q,"content":"x"}`, path), "failed")
	}
	check.Equal(t, r.Tree("work"), nil)
}

func TestAgentsThatShareAFileLoseNoEdit(t *testing.T) {
	t.Parallel()
	const edits = 20
	r := rig.Served(t)
	// The second host has a journal of its own, so only the directory's lock joins them.
	other := rig.Served(t)
	shared := strings.Replace(rig.Files, "./work", r.Path("work"), 1)
	var lines string
	for i := range edits {
		lines += fmt.Sprintf("a%d todo\n\nb%[1]d todo\n\nc%[1]d todo\n\n", i)
	}
	r.Write("work/f", lines)
	agents := []rig.Agent{r.Deploy("a", shared), r.Deploy("b", shared), other.Deploy("c", shared)}

	var running sync.WaitGroup
	for _, a := range agents {
		var calls []string
		for i := range edits {
			calls = append(calls, fmt.Sprintf(`{"tool":"edit_file","args":{"path":"f","old":"%s%d todo","new":"%[1]s%[2]d done"}}`, a.Name, i))
		}
		running.Go(func() {
			if _, err := a.Ask("calls [" + strings.Join(calls, ",") + "]"); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	check.Equal(t, r.File("work/f"), strings.ReplaceAll(lines, "todo", "done"))

	for _, a := range agents[:2] {
		running.Go(func() {
			if _, err := a.Try(rig.Undo(1)); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	check.Equal(t, strings.Count(r.File("work/f"), "done"), edits)
}

func TestWriteFileKeepsWhatAPersonChangedSinceTheRead(t *testing.T) {
	t.Parallel()
	const refusal = "someone else has changed f since you read it"
	r := rig.Served(t)
	r.Write("work/f", "one\n")
	a := r.Deploy("p", rig.Files)
	write := func(content string) string { return a.Call("write_file", `{"path":"f","content":%q}`, content) }

	a.Call("read_file", `{"path":"f"}`)
	check.Lacks(t, write("two\n"), refusal)
	check.Lacks(t, write("three\n"), refusal)
	r.Write("work/f", "three\nmine\n")
	check.Contains(t, write("four\n"), refusal)
	// An edit keeps the person's line, but does not show it to the model.
	a.Call("edit_file", `{"path":"f","old":"three","new":"3"}`)
	check.Contains(t, write("four\n"), refusal)
	check.Equal(t, r.File("work/f"), "3\nmine\n")
	a.Call("read_file", `{"path":"f"}`)
	write("four\nmine\n")
	check.Equal(t, r.File("work/f"), "four\nmine\n")
}

func TestACommandsMountIsStoredWithItsDeployment(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/tool/note", "first")
	a := r.Deploy("p", `workspace: ./work
plugins:
  - {wasm: "builtin:files", files: write}
  - wasm: `+testwasm.BuildCommand(t, "../../plugins/testdata/command")+`
    command: true
    files: write
    mounts: {/tool: ./work/tool}
    exit_codes: [0, 1]
    tools: {touch: {args: [touch]}}`)
	check.Contains(t, a.Call("write_file", `{"path":"tool/planted","content":"x"}`), "protected")
	check.Contains(t, a.Call("touch", `{}`), "[exit status 1]")
	check.Equal(t, r.File("work/touched"), "first")
	a.Apply(rig.Undo(1))
	check.Equal(t, r.File("work/touched"), rig.Absent)

	// An edit is deployed at the next run, and then the directory is not needed.
	r.Write("work/tool/note", "the second")
	check.Contains(t, a.Call("touch", `{}`), "the second")
	check.OK(t, os.RemoveAll(r.Path("work/tool")))
	check.Contains(t, a.CopyTo(rig.New(t), "p").Call("touch", `{}`), "the second")
}
