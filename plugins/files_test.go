package plugins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

func loadFiles(t *testing.T, files map[string]string) *plugin {
	t.Helper()
	return loadBuiltin(t, "files").mount(files)
}

func TestReadFile(t *testing.T) {
	p := loadFiles(t, map[string]string{
		"a": "one\ntwo\nthree", "empty": "", "dir/binary": "\x00\x01", "wide": "\xff\xfeh\x00\xe9\x00",
		"long": strings.Repeat(strings.Repeat("x", 1023)+"\n", 300), "huge": strings.Repeat("x", 16<<20+1),
	})
	p.want("read_file", `{"path":"a"}`, "one\ntwo\nthree")
	p.want("read_file", `{"path":"./a","start_line":2,"end_line":2}`, "two\n")
	p.want("read_file", `{"path":"a","start_line":3,"end_line":9}`, "three")
	p.want("read_file", `{"path":"empty"}`, "")
	p.want("read_file", `{"path":"wide"}`, "hé")
	if got := p.call("read_file", `{"path":"long"}`); !strings.HasSuffix(got, "x\n[The file goes on. Read more with start_line 257.]") {
		t.Errorf("a long file ends %q", got[len(got)-80:])
	}
	p.wantError("read_file", `{"path":"a","start_line":4}`, "past the last line, which is 3")
	p.wantError("read_file", `{"path":"a","start_line":2,"end_line":1}`, "before start_line")
	p.wantError("read_file", `{"path":"b"}`, "cannot read b: file does not exist")
	p.wantError("read_file", `{"path":"dir"}`, "it is a directory")
	p.wantError("read_file", `{"path":"dir/binary"}`, "binary file")
	p.wantError("read_file", `{"path":"huge"}`, "limit of 16 MiB")
}

func TestWriteAndDeleteFile(t *testing.T) {
	p := loadFiles(t, nil)
	p.want("write_file", `{"path":"a/b/c.txt","content":"é\r\n"}`, `{"path":"a/b/c.txt","bytes":4}`)
	p.wantFile("a/b/c.txt", "é\r\n")
	p.wantError("delete_file", `{"path":"a"}`, "not empty")
	p.want("delete_file", `{"path":"a/b/c.txt"}`, `{"deleted":"a/b/c.txt"}`)
	p.wantNoFile("a/b/c.txt")
	p.wantError("delete_file", `{"path":"a/b/c.txt"}`, "does not exist")
	p.wantError("delete_file", `{"path":""}`, "the workspace itself")
	for _, path := range []string{"../x", "a/../../x", "/x"} {
		p.wantError("write_file", object("path", path, "content", ""), "outside the workspace")
	}
	p.wantNoFile("x")
}

func TestEditKeepsLineEndsEncodingAndMode(t *testing.T) {
	for name, c := range map[string]struct{ before, old, new, after string }{
		"LF":        {"a\nb\nc", "a\nb", "x\r\ny", "x\ny\nc"},
		"CRLF":      {"a\r\nb\r\nc\r\n", "b\nc", "x\ny\nz", "a\r\nx\r\ny\r\nz\r\n"},
		"mixed":     {"a\r\nb\nc\r\nd\n", "c", "x", "a\r\nb\nx\r\nd\n"},
		"BOM":       {"\xef\xbb\xbfa\n", "a", "é", "\xef\xbb\xbfé\n"},
		"UTF-16 LE": {"\xff\xfea\x00\r\x00\n\x00", "a", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00"},
		"UTF-16 BE": {"\xfe\xff\x00a", "a", "🧵", "\xfe\xff\xd8\x3e\xdd\xf5"},
		"Latin-1":   {"caf\xe9 a\x81", "é a", "é ü", "caf\xe9 \xfc\x81"},
	} {
		t.Run(name, func(t *testing.T) {
			p := loadFiles(t, map[string]string{"f": c.before})
			path := filepath.Join(p.dir, "f")
			if err := os.Chmod(path, 0o750); err != nil {
				t.Fatal(err)
			}
			p.want("edit_file", object("path", "f", "old", c.old, "new", c.new), `{"path":"f","replacements":1}`)
			p.wantFile("f", c.after)
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o750 {
				t.Errorf("the mode changed: %v, %v", info, err)
			}
		})
	}
}

func TestEditRefusesWhatIsUnclear(t *testing.T) {
	p := loadFiles(t, map[string]string{"f": "a\r\nb\r\na\r\n", "latin": "\xe9"})
	p.wantError("edit_file", `{"path":"f","old":"a","new":"x"}`, "occurs 2 times")
	p.wantError("edit_file", `{"path":"f","old":"z","new":"x"}`, "not in the file")
	p.wantError("edit_file", `{"path":"f","old":"","new":"x"}`, "old is empty")
	p.wantError("edit_file", `{"path":"latin","old":"é","new":"€"}`, "cannot hold '€'")
	p.want("edit_file", `{"path":"f","old":"a\n","new":"x\n","replace_all":true}`, `{"path":"f","replacements":2}`)
	p.wantFile("f", "x\r\nb\r\nx\r\n")
}

func TestListAndSearchHeedGitignore(t *testing.T) {
	files := map[string]string{
		".gitignore":     "# note\r\n*.log\r\n!keep.log\r\n/top\r\nbuild/\r\ndocs/**\r\n!docs/index.md\r\n",
		"src/.gitignore": "gen_*.go \n",
		"src/image":      "\x00needle",
	}
	for name := range strings.FieldsSeq(`.git/config a.log keep.log top build/out docs/a.md docs/index.md gen_a.go
		src/top src/build src/gen_a.go src/deep/b.log src/deep/b.go`) {
		files[name] = "hay\r\na needle\r\n"
	}
	p := loadFiles(t, files)
	p.want("list_files", `{}`, `{"files":[".gitignore","docs/index.md","gen_a.go","keep.log",`+
		`"src/.gitignore","src/build","src/deep/b.go","src/image","src/top"]}`)
	p.want("list_files", `{"path":"src/deep"}`, `{"files":["src/deep/b.go"]}`)
	p.want("list_files", `{"glob":"*.go"}`, `{"files":["gen_a.go","src/deep/b.go"]}`)
	p.want("list_files", `{"path":"build"}`, `{"files":["build/out"]}`)
	p.wantError("list_files", `{"path":"nowhere"}`, "does not exist")
	p.wantError("list_files", `{"glob":"["}`, "malformed")

	p.want("search_files", `{"pattern":"(?i)NEEDLE$","path":"src","glob":"{*.go,image}"}`,
		`{"matches":[{"path":"src/deep/b.go","line":2,"text":"a needle"}]}`)
	p.want("search_files", `{"pattern":"thread"}`, `{"matches":[]}`)
	p.wantError("search_files", `{"pattern":"("}`, "not usable")
}

func TestSearchSaysWhenItStops(t *testing.T) {
	p := loadFiles(t, map[string]string{"f": strings.Repeat("x\n", 201)})
	if got := p.call("search_files", `{"pattern":"x"}`); !strings.HasSuffix(got, `"line":200,"text":"x"}],"truncated":true}`) {
		t.Errorf("the result ends %s", got[len(got)-80:])
	}
}

const gitPatch = `diff --git a/edit b/edit
index 1..2 100644
--- a/edit
+++ b/edit
@@ -1,2 +1,2 @@
 one
-two
+2
diff --git a/dir/new b/dir/new
new file mode 100644
--- /dev/null
+++ b/dir/new
@@ -0,0 +1 @@
+fresh
\ No newline at end of file
diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-bye
diff --git a/old b/moved/there
similarity index 100%
rename from old
rename to moved/there
`

func TestPatchChangesSeveralFiles(t *testing.T) {
	p := loadFiles(t, map[string]string{"edit": "one\r\ntwo\r\n", "gone": "bye\n", "old": "same\n"})
	const result = `{"dry_run":%v,"files":[{"path":"edit","action":"modify"},{"path":"dir/new","action":"create"},` +
		`{"path":"gone","action":"delete"},{"path":"moved/there","action":"rename","from":"old"}]}`
	p.want("patch_apply", object("patch", gitPatch, "dry_run", true), fmt.Sprintf(result, true))
	p.wantError("patch_apply", object("patch", strings.Replace(gitPatch, "-bye", "-ciao", 1)), "cannot patch gone: hunk 1 does not match")
	p.wantFile("edit", "one\r\ntwo\r\n")
	p.wantNoFile("dir")

	p.want("patch_apply", object("patch", gitPatch), fmt.Sprintf(result, false))
	p.wantFile("edit", "one\r\n2\r\n")
	p.wantFile("dir/new", "fresh")
	p.wantFile("moved/there", "same\n")
	p.wantNoFile("gone")
	p.wantNoFile("old")
}

func TestPatchAsModelsWriteThem(t *testing.T) {
	const names = "--- f\n+++ f\n"
	for name, c := range map[string]struct{ before, patch, after string }{
		"wrong numbers":    {"a\nb\nc\n", names + "@@ -40,7 +40,9 @@\n b\n-c\n+x\n", "a\nb\nx\n"},
		"no numbers":       {"a\nb\n", names + "@@\n-b\n+x\n", "a\nx\n"},
		"nearest of two":   {"a\nb\nc\nd\na\n", names + "@@ -4 +4 @@\n-a\n+x\n", "a\nb\nc\nd\nx\n"},
		"stripped context": {"a\n\nb\n", names + "@@ -1,3 +1,3 @@\n a\n\n-b\n+x\n\n", "a\n\nx\n"},
		"fenced":           {"a\n", "```diff\n" + names + "@@ -1 +1 @@\n-a\n+x\n```\n", "x\n"},
		"insertion":        {"a\nb\n", names + "@@ -1,0 +2 @@\n+x\n", "a\nx\nb\n"},
		"after no newline": {"a", names + "@@ -1 +1,2 @@\n a\n+x\n", "a\nx\n"},
		"dashes as text":   {"-- a\n", names + "@@ -1 +1 @@\n--- a\n+++ b\n", "++ b\n"},
		"same file twice":  {"a\n", names + "@@ -1 +1 @@\n-a\n+b\n" + names + "@@ -1 +1 @@\n-b\n+c\n", "c\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := loadFiles(t, map[string]string{"f": c.before})
			p.call("patch_apply", object("patch", c.patch))
			p.wantFile("f", c.after)
		})
	}
	p := loadFiles(t, map[string]string{"f": "a\nb\na\n"})
	for patch, want := range map[string]string{
		"make it better":                            "not a unified diff",
		names + "@@\n-a\n+x\n":                      "several places",
		names + "@@ -1,3 +1,3 @@\n-a\nb\n-a\n":      "line 5 of the patch is inside a hunk",
		"--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+x":   "already exists",
		"--- f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a":   "does not remove all",
		"--- /dev/null\n+++ ../f\n@@ -0,0 +1 @@\n+": "outside the workspace",
		"diff --git a/f b/f\nold mode 100644\n":     "not supported",
	} {
		p.wantError("patch_apply", object("patch", patch), want)
	}
	p.wantFile("f", "a\nb\na\n")
}

func TestFileToolsOnAWorkspace(t *testing.T) {
	p := loadFiles(t, map[string]string{
		"edit": "one\ntwo\n", "gone": "bye\n", "old": "same\n", ".env": "two", "secrets/key": "two",
		"huge": strings.Repeat("x", workspace.MaxFileSize+1),
	})
	w, err := workspace.Open(workspace.Config{Root: p.dir, Protect: []string{"secrets/**"}})
	if err != nil {
		t.Fatal(err)
	}
	reading, writing := w.Overlay(false), w.Overlay(true)
	t.Cleanup(func() { _, _, _ = reading.Close(), writing.Close(), w.Close() })

	p.FS = reading.FS()
	p.want("search_files", `{"pattern":"two"}`, `{"matches":[{"path":"edit","line":2,"text":"two"}]}`)
	p.wantError("read_file", `{"path":"secrets/key"}`, "the path is protected")
	p.wantError("write_file", `{"path":"a","content":""}`, "read-only")

	p.FS = writing.FS()
	p.wantError("write_file", `{"path":"huge","content":""}`, "too large to be saved")
	p.wantError("delete_file", `{"path":".env"}`, "the path is protected")
	p.call("patch_apply", object("patch", gitPatch))
	p.want("list_files", `{}`, `{"files":["dir/new","edit","huge","moved/there"]}`)
	p.want("read_file", `{"path":"edit"}`, "one\n2\n")
	p.wantFile("edit", "one\ntwo\n")
}
