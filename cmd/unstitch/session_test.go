package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/unstitch-dev/unstitch/examples/orders"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// varying matches what differs from run to run: gaps, times, addresses and ids.
	varying = regexp.MustCompile(`(?m)^ *…\n|…|\d{4}-\d\d-\d\dT[\d:]{8}Z|just now|\d+ \w+ ago|127\.0\.0\.1:\d+|\b[0-9a-f]{8,}\b`)
)

// session FILE runs the console blocks of a page in the repository, and holds their
// output against the page. There, … stands for any text, or on a line of its own for
// any lines. An id or address in one command's output takes its real value in the
// commands that follow.
func session(ts *testscript.TestScript, args []string) {
	actual := map[string]string{}
	if address := ts.Getenv("SHOP"); address != "" {
		actual[orders.Address] = address
	}
	blocks := consoleBlock.FindAllStringSubmatch(ts.ReadFile(filepath.Join(ts.Getenv("REPO"), args[0])), -1)
	if len(blocks) == 0 {
		ts.Fatalf("%s has no console block", args[0])
	}
	for _, block := range blocks {
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[1], -1)[1:] {
			command, want, _ := strings.Cut(step, "\n")
			command = varying.ReplaceAllStringFunc(command, func(shown string) string {
				// So that no command reaches an address that this test did not set up.
				if actual[shown] == "" {
					ts.Fatalf("no earlier output gives %s, in: %s", shown, command)
				}
				return actual[shown]
			})
			ts.Logf("$ %s", command)
			ts.Check(ts.Exec("sh", "-c", "exec 2>&1; "+command))
			pattern, shown := outputPattern(want)
			match := pattern.FindStringSubmatch(ts.ReadFile("stdout"))
			if match == nil {
				ts.Fatalf("%s shows another output:\n%s", args[0], want)
			}
			for i, text := range shown {
				actual[text] = match[i+1]
			}
		}
	}
}

// outputPattern returns a pattern for a page's output, and the text of each group.
func outputPattern(want string) (pattern *regexp.Regexp, shown []string) {
	source, end := `\A`, 0
	for _, at := range varying.FindAllStringIndex(want, -1) {
		source, end = source+regexp.QuoteMeta(want[end:at[0]]), at[1]
		switch text := want[at[0]:at[1]]; {
		case strings.HasSuffix(text, "\n"):
			source += `(?:.*\n)*?`
		case text == "…", text == "just now", strings.HasSuffix(text, " ago"):
			source += `.*`
		case strings.HasSuffix(text, "Z"):
			source += `\S+Z`
		case strings.Contains(text, ":"):
			source, shown = source+`(127\.0\.0\.1:\d+)`, append(shown, text)
		default:
			source, shown = source+`([0-9a-f]{8,})`, append(shown, text)
		}
	}
	return regexp.MustCompile(source + regexp.QuoteMeta(want[end:]) + `\z`), shown
}

// setup FILE runs a page's first sh block, which installs packages. It has the test's own
// environment, which says where those come from.
func setup(ts *testscript.TestScript, args []string) {
	testwasm.NeedPackages(testOf(ts))
	_, commands, _ := strings.Cut(ts.ReadFile(args[0]), "```sh\n")
	commands, _, _ = strings.Cut(commands, "```")
	cmd := exec.CommandContext(testOf(ts).Context(), "sh", "-ec", commands)
	cmd.Dir = ts.MkAbs(".")
	cmd.Env = append(cmd.Environ(), "npm_config_audit=false", "npm_config_prefer_offline=true")
	out, err := cmd.CombinedOutput()
	if err != nil {
		ts.Fatalf("%s%v\n%s", commands, err, out)
	}
}
