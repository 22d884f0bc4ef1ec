package plugins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/tree"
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
	if got := p.call("read_file", `{"path":"long"}`); !strings.HasSuffix(got, "x\n[The file goes on. Read more with start_line 121.]") {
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
		"only ends": {"a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"},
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
	p := loadFiles(t, map[string]string{"f": "a\r\nb\r\na\r\n"})
	p.wantError("edit_file", `{"path":"f","old":"a","new":"x"}`, "occurs 2 times")
	p.wantError("edit_file", `{"path":"f","old":"z","new":"x"}`, "not in the file")
	p.wantError("edit_file", `{"path":"f","old":"","new":"x"}`, "old is empty")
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

func TestFileToolsKeepToTheirGrant(t *testing.T) {
	p := loadFiles(t, map[string]string{
		"edit": "one\ntwo\n", ".env": "two", "app/.env.local": "two", ".env.example": "", "secrets/key": "two",
		"huge": strings.Repeat("x", workspace.MaxFileSize+1),
	})
	p.want("list_files", `{}`, `{"files":[".env.example","edit","huge"]}`)
	p.want("search_files", `{"pattern":"two"}`, `{"matches":[{"path":"edit","line":2,"text":"two"}],"skipped":["huge"]}`)
	for _, name := range []string{"secrets/key", ".env", "app/.env.local"} {
		for _, tool := range []string{"read_file", "list_files", "delete_file"} {
			p.wantError(tool, object("path", name), "the path is protected")
		}
		p.wantError("search_files", object("path", name, "pattern", ""), "the path is protected")
		p.wantError("move_file", object("from", name, "to", "open"), "the path is protected")
	}
	p.wantError("write_file", `{"path":"huge","content":""}`, "too large to be saved")

	p.FS = p.workspace.Overlay(false).FS()
	p.wantError("write_file", `{"path":"a","content":""}`, "read-only")
	p.wantError("patch_apply", object("patch", "diff --git a/edit b/edit\nold mode 100644\nnew mode 100755\n"), "read-only")
	p.FS, p.workspace = nil, nil
	p.wantError("list_files", `{}`, "has no workspace")
}

func TestMoveFile(t *testing.T) {
	p := loadFiles(t, map[string]string{"a": "1", "b": "2"})
	p.wantError("move_file", `{"from":"a","to":"b"}`, "already exists")
	p.wantError("move_file", `{"from":"c","to":"d"}`, "does not exist")
	p.want("move_file", `{"from":"a","to":"./d/e"}`, `{"from":"a","to":"d/e"}`)
	p.call("move_file", `{"from":"d","to":"f"}`)
	p.want("list_files", `{}`, `{"files":["b","f/e"]}`)
	p.wantFile("f/e", "1")
}

func TestAnAbsolutePathInsideTheWorkspace(t *testing.T) {
	p := loadFiles(t, map[string]string{"d/a": "1\n"})
	inside := func(name string) string { return filepath.Join(p.dir, name) }
	p.want("read_file", object("path", inside("d/a")), "1\n")
	p.want("edit_file", object("path", inside("d/a"), "old", "1", "new", "2"), `{"path":"d/a","replacements":1}`)
	p.call("patch_apply", object("patch", fmt.Sprintf("--- %s\n+++ %[1]s\n@@ -1 +1 @@\n-2\n+3\n", inside("d/a"))))
	p.want("write_file", object("path", inside("b"), "content", ""), `{"path":"b","bytes":0}`)
	p.call("move_file", object("from", inside("b"), "to", inside("c")))
	p.call("delete_file", object("path", inside("c")))
	p.want("list_files", object("path", p.dir+"/"), `{"files":["d/a"]}`)
	p.want("search_files", object("path", inside("d"), "pattern", "3"), `{"matches":[{"path":"d/a","line":1,"text":"3"}]}`)
	for _, name := range []string{p.dir + "-other/a", p.dir + "/../a", filepath.Dir(p.dir)} {
		p.wantError("read_file", object("path", name), "outside the workspace")
		p.wantError("list_files", object("path", name), "outside the workspace")
	}
}

func TestEitherSpellingOfANameFindsTheFile(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	for onDisk, asked := range map[string]string{decomposed: composed, composed: decomposed} {
		stands, name := onDisk+"/"+onDisk, asked+"/"+asked
		p := loadFiles(t, map[string]string{stands: "1"})
		p.want("read_file", object("path", name), "1")
		p.call("write_file", object("path", name, "content", "2"))
		p.wantError("patch_apply", object("patch", "--- /dev/null\n+++ "+name+"\n@@ -0,0 +1 @@\n+3\n"), "already exists")
		p.want("list_files", `{}`, object("files", []string{stands}))
		p.want("list_files", object("path", asked, "glob", asked), object("files", []string{stands}))
		p.wantFile(stands, "2")
		p.call("delete_file", object("path", name))
		p.wantNoFile(stands)
	}
}

func TestTextIsNeverGuessed(t *testing.T) {
	// The second byte of 表 in Shift-JIS is that of a backslash.
	const shiftJIS = "\x95\x5c \\\n"
	p := loadFiles(t, map[string]string{"f": shiftJIS, "latin": "caf\xe9\x81", "wide": "a\x00"})
	const lossy = "\uFFFD\\ \\\n"
	p.want("read_file", `{"path":"f"}`, "[This text is lossy: it is not UTF-8. Give the file's encoding to read or edit it exactly.]\n"+lossy)
	p.wantError("edit_file", object("path", "f", "old", `\`, "new", "/", "replace_all", true), "it is not UTF-8")
	p.wantError("patch_apply", object("patch", "--- f\n+++ f\n@@ -1,0 +2 @@\n+x\n"), "it is not UTF-8")
	p.wantError("write_file", object("path", "f", "content", lossy), "it is not UTF-8")
	p.wantError("edit_file", object("path", "f", "old", " ", "new", "é", "encoding", "shift_jis"), "cannot hold")
	p.wantError("edit_file", object("path", "f", "old", " ", "new", "", "encoding", "euc-kr"), "not exactly euc-kr")
	p.wantError("read_file", `{"path":"f","encoding":"klingon"}`, `no encoding "klingon"`)
	p.wantFile("f", shiftJIS)

	p.want("read_file", `{"path":"f","encoding":"sjis"}`, "表 \\\n")
	p.want("search_files", `{"pattern":"表","encoding":"shift_jis"}`, `{"matches":[{"path":"f","line":1,"text":"表 \\"}]}`)
	p.call("edit_file", object("path", "f", "old", `\`, "new", "/", "replace_all", true, "encoding", "Shift_JIS"))
	p.call("patch_apply", object("patch", "--- f\n+++ f\n@@ -1 +1,2 @@\n 表 /\n+表\n", "encoding", "shift_jis"))
	p.wantFile("f", "\x95\x5c /\n\x95\x5c\n")
	p.call("edit_file", `{"path":"latin","old":"é","new":"ü","encoding":"latin1"}`)
	p.wantFile("latin", "caf\xfc\x81")
	p.want("read_file", `{"path":"wide","encoding":"utf-16le"}`, "a")
	p.call("write_file", `{"path":"new","content":"€","encoding":"windows-1252"}`)
	p.wantFile("new", "\x80")
}

func TestALongLineSaysWhereToGoOn(t *testing.T) {
	p := loadFiles(t, map[string]string{"f": strings.Repeat("x", 420<<10) + "\nlast\n"})
	if got := p.call("read_file", `{"path":"f"}`); !strings.HasSuffix(got, "[Line 1 is cut at 120 KiB. Read more with start_line 2.]") {
		t.Errorf("the result ends %s", got[len(got)-80:])
	}
}

func TestListAndSearchHeedGitsExcludes(t *testing.T) {
	elsewhere := loadFiles(t, map[string]string{"info/exclude": "mine\n", "worktrees/w/commondir": "../..\n"})
	p := loadFiles(t, map[string]string{
		".git/info/exclude": "*.tmp\n/top\n", ".gitignore": "!keep.tmp\n", "a.tmp": "x", "keep.tmp": "x", "top": "x", "d/top": "x", "d/b.tmp": "x",
		"linked/.git": "gitdir: " + filepath.Join(elsewhere.dir, "worktrees", "w") + "\n", "linked/mine": "x", "mine": "",
	})
	p.want("list_files", `{}`, `{"files":[".gitignore","d/top","keep.tmp","mine"]}`)
	p.want("search_files", `{"pattern":"x","path":"d"}`, `{"matches":[{"path":"d/top","line":1,"text":"x"}]}`)
}

func TestListToADepth(t *testing.T) {
	p := loadFiles(t, map[string]string{"a": "", "b/c": "", "b/d/e": ""})
	p.want("list_files", `{"depth":1}`, `{"files":["a","b/"]}`)
	p.want("list_files", `{"depth":1,"path":"b"}`, `{"files":["b/c","b/d/"]}`)
	p.want("list_files", `{"depth":3}`, `{"files":["a","b/c","b/d/e"]}`)
}

func TestSearchShowsContextAndRecordsWhatItShows(t *testing.T) {
	const text = "1\n2\n<x>\r\n4\r\n"
	p := loadFiles(t, map[string]string{"a": text, "b": "nothing", "long": strings.Repeat("é", 500) + "y", "wide": "\xff\xfez\x00"})
	p.want("search_files", `{"pattern":"x","context":2}`, `{"matches":[{"path":"a","line":3,"text":"<x>","before":["1","2"],"after":["4"]}]}`)
	if want := []tree.Read{{Path: "a", Hash: tree.Hash([]byte(text))}}; !slices.Equal(p.reads, want) {
		t.Errorf("recorded %v", p.reads)
	}
	p.want("search_files", `{"pattern":"y"}`, `{"matches":[{"path":"long","line":1,"text":"…`+strings.Repeat("é", 50)+`y"}]}`)
	p.want("search_files", `{"pattern":"^z"}`, `{"matches":[{"path":"wide","line":1,"text":"z"}]}`)
	p.wantError("search_files", `{"pattern":"x","context":11}`, "from 0 to 10")
}
