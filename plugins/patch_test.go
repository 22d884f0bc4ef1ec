package plugins_test

import (
	"fmt"
	"strings"
	"testing"
)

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
		"too few counted":  {"a\nb\n", names + "@@ -1 +1 @@\n-a\n+x\n+y\n b\n", "x\ny\nb\n"},
		"out of order":     {"a\nb\na\nb\n", names + "@@ -2 +2 @@\n-b\n+y\n@@ -1 +1 @@\n-a\n+x\n", "x\ny\na\nb\n"},
		"prose around":     {"a\n", "So:\n- one change\n\n" + names + "@@ -1 +1 @@\n-a\n+x\n\nThat is all.", "x\n"},
		"sent with CRLF":   {"a\nb", strings.ReplaceAll(names+"@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+x\n\\ No newline\n", "\n", "\r\n"), "a\nx"},
		"into CRLF":        {"a\r\nb\r\n", names + "@@ -1,0 +2 @@\n+x\n", "a\r\nx\r\nb\r\n"},
		"unseen mark":      {"\uFEFFa\n", names + "@@ -1 +1 @@\n-a\n+x\n", "\uFEFFx\n"},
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
	} {
		p.wantError("patch_apply", object("patch", patch), want)
	}
	p.wantFile("f", "a\nb\na\n")
}

func TestTwoNamesAreNeverARename(t *testing.T) {
	const change = "\n@@ -1 +1 @@\n-a\n+x\n"
	for _, names := range []string{
		"--- f\n+++ b/f", "--- a/f\n+++ f", "--- a/f\n+++ a/f", "--- f\n+++ f.new", "--- f.orig\n+++ f", "--- a/f.old\n+++ b/f.new",
		"--- f\n+++ f (modified)", "--- a/f (original)\n+++ b/f (modified)", "--- ./f\n+++ f", "--- old/f\n+++ new/f",
		"--- f  2026-01-02 03:04:05\n+++ f  2026-01-02 03:04:06", "diff --git i/f w/f\n--- i/f\n+++ w/f", "diff --git a/f b/f",
	} {
		p := loadFiles(t, map[string]string{"f": "a\n"})
		p.want("patch_apply", object("patch", names+change), `{"dry_run":false,"files":[{"path":"f","action":"modify"}]}`)
		p.want("list_files", `{}`, `{"files":["f"]}`)
		p.wantFile("f", "x\n")
	}
	p := loadFiles(t, map[string]string{"f": "a\n", "a/f": "a\n", "src/f": "a\n"})
	for names, want := range map[string]string{
		"--- f\n+++ g":                         "does not name one file",
		"--- src/f\n+++ lib/f":                 "does not name one file",
		"diff --git a/f b/g\n--- a/f\n+++ b/g": "does not name one file",
		"diff --git a/g b/g\n--- a/f\n+++ b/f": "does not name one file",
		"--- a/f\n+++ a/f":                     "it could be a/f or f",
		"diff --git a/f b/g\nrename from f\nrename to g\n--- a/f\n+++ b/h": "do not agree",
	} {
		p.wantError("patch_apply", object("patch", names+change), want)
	}
}

func TestAPatchThatCouldLoseLinesIsRefused(t *testing.T) {
	const (
		gitNew = "diff --git a/n b/n\nnew file mode 100644\n"
		names  = "--- /dev/null\n+++ b/n\n"
		edit   = "--- f\n+++ f\n"
		good   = edit + "@@ -2 +2 @@\n-b\n+x\n"
	)
	p := loadFiles(t, map[string]string{"f": "a\nb\na\nc\n", "dir/f": ""})
	for patch, want := range map[string]string{
		gitNew + names + "+one\n+two\n":                 "should start a hunk",
		good + names + "+one\n":                         "should start a hunk",
		names + "+one\n" + good:                         "should start a hunk",
		gitNew + "+one\n":                               "neither part of a file's header",
		gitNew + "one\n":                                "neither part of a file's header",
		gitNew + "\n+one\n":                             "in no hunk",
		names + "@@ -0,0 +1,2 @@\n+one\ntwo\n":          "line 5 of the patch is inside a hunk",
		names + "@@ -0,0 +1 @@\n+one\ntwo":              "line 5 of the patch is inside a hunk",
		names + "@@\n+one\n\ntwo\n":                     "line 6 of the patch is inside a hunk",
		names + "@@ -0,0 +1,2 @@\n+one\n\n":             "line 5 of the patch is inside a hunk",
		names + "@@ -0,0 +1,2 @@\n+one\n two\n":         "does not match",
		names + "@@\n+```\n+one\n```\n":                 "line 6 of the patch is inside a hunk",
		"```\n" + names + "@@\n+```\n+one\n```\n```\n":  "line 7 of the patch is inside a hunk",
		edit + "@@ -2 +2,2 @@\n-b\n+x\ny\n":             "line 6 of the patch is inside a hunk",
		edit + "@@ -2 +2 @@\n-a\n+x\n":                  "several places",
		edit + "@@ -9,0 +10 @@\n+x\n":                   "has no context",
		edit + "@@\n+x\n":                               "has no context",
		edit + "@@ -2 +2 @@\n-b\r\n+b\n":                "does not match",
		good + "@@ -2 +2 @@\n-b\n+y\n":                  "hunk 2 does not match",
		good + "Binary files a/x and b/x differ\n":      "binary file",
		"diff --git a/n b/n\nnew file mode 160000\n":    "has the mode 160000",
		"diff --git a/f b/f\nold mode 100644\n":         "no change to it follows",
		"diff --git a/f b/f\nnew mode 120000\n":         "a symlink where there is a file",
		"--- /dev/null\n+++ dir\n@@ -0,0 +1 @@\n+one\n": "is a directory",
	} {
		p.wantError("patch_apply", object("patch", patch), want)
		p.wantError("patch_apply", object("patch", patch, "dry_run", true), want)
	}
}
