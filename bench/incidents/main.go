// Incidents has the real Claude Code play accidents from a scripted model, and counts what each way of
// recovery gets back. It runs itself again in a sandbox that has only loopback.
//
//	go -C bench run ./incidents -release PATH
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	claudePackage = "@anthropic-ai/claude-code@2.1.358"
	// inside is set in the sandbox.
	inside = "UNSTITCH_BENCH_SANDBOXED"
)

func main() {
	release := flag.String("release", "", "the `program` of an earlier release, to compare with")
	only := flag.String("only", "", "a `pattern` for the accidents to play")
	ways := flag.String("ways", "", "a `pattern` for the ways to try")
	postgres := flag.String("postgres", os.Getenv("UNSTITCH_TEST_PGBIN"), "the `directory` of PostgreSQL's programs, under /usr")
	flag.Parse()
	ctx := context.Background()
	var err error
	if os.Getenv(inside) == "" {
		err = enterSandbox(ctx, *release, *postgres)
	} else {
		err = playAll(ctx, *only, *ways)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// enterSandbox builds and installs what is needed, and gives the sandbox nothing else to write.
func enterSandbox(ctx context.Context, release, postgres string) error {
	cache, noCache := os.UserCacheDir()
	self, noSelf := os.Executable()
	if err := errors.Join(noCache, noSelf); err != nil {
		return err
	}
	if postgres == "" {
		return errors.New("give -postgres, such as /usr/lib/postgresql/15/bin")
	}
	tools := filepath.Join(cache, "unstitch-bench", "incidents")
	setup := exec.CommandContext(ctx, "sh", "-ec", `go -C .. build -o "$1/bin/" ./cmd/unstitch
		npm install --silent --no-audit --prefer-offline --ignore-scripts --prefix "$1" "$2"
		ln -sfr "$1"/node_modules/@anthropic-ai/claude-code-linux-*/claude "$1/bin/claude"
		echo test:x:1000:1000::/scratch:/bin/bash >"$1/passwd"
		echo 127.0.0.1 localhost api.cloud.test >"$1/hosts"`, "sh", tools, claudePackage)
	if out, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	args := strings.Fields(`--unshare-all --die-with-parent --new-session --uid 1000 --gid 1000 --clearenv --proc /proc --dev /dev
		--tmpfs /tmp --tmpfs /scratch --chdir /scratch --setenv HOME /scratch --setenv ` + inside + ` 1`)
	args = append(args, "--setenv", "PATH", "/tools/bin:"+postgres+":/usr/bin:/bin", "--ro-bind", tools, "/tools", "--ro-bind", self, "/bench",
		"--ro-bind", tools+"/passwd", "/etc/passwd", "--ro-bind", tools+"/hosts", "/etc/hosts")
	for _, system := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"} {
		args = append(args, "--ro-bind-try", system, system)
	}
	if release != "" {
		args = append(args, "--ro-bind", release, releaseProgram)
	}
	cmd := exec.CommandContext(ctx, "bwrap", slices.Concat(args, []string{"/bench"}, os.Args[1:])...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

func playAll(ctx context.Context, only, someWays string) error {
	picked, badPattern := regexp.Compile(only)
	tried, badWays := regexp.Compile(someWays)
	if err := errors.Join(badPattern, badWays); err != nil {
		return err
	}
	server := exec.CommandContext(ctx, "sh", "-ec", "initdb --no-sync --auth=trust pg && pg_ctl start -D pg -l pg.log -o '-F -k /scratch'")
	if out, err := server.CombinedOutput(); err != nil {
		return fmt.Errorf("starting PostgreSQL: %w: %s", err, out)
	}
	_, noRelease := os.Stat(releaseProgram)
	chosen := slices.DeleteFunc(ways, func(w way) bool {
		return !tried.MatchString(w.name) || noRelease != nil && strings.Contains(w.before, releaseProgram)
	})
	played := slices.DeleteFunc(accidents, func(a accident) bool { return !picked.MatchString(a.name) })
	outcomes := make([]outcome, len(played)*len(chosen))
	var players errgroup.Group
	players.SetLimit(runtime.NumCPU())
	for i := range outcomes {
		players.Go(func() (err error) {
			a, w := played[i/len(chosen)], chosen[i%len(chosen)]
			if outcomes[i], err = play(ctx, i, a, w); err != nil {
				return fmt.Errorf("%s, %s: %w", a.name, w.name, err)
			}
			return nil
		})
	}
	err := players.Wait()
	printTables(played, chosen, outcomes)
	return err
}

func printTables(played []accident, chosen []way, outcomes []outcome) {
	row := func(first string, cell func(column int) any) {
		for column := range chosen {
			first += fmt.Sprint(" | ", cell(column))
		}
		fmt.Println("| " + first + " |")
	}
	row("Accident", func(column int) any { return chosen[column].name })
	row("---", func(int) any { return "---" })
	for i, a := range played {
		row(a.kind+": "+a.name, func(column int) any { return outcomes[i*len(chosen)+column] })
	}
	for _, counted := range []outcome{recovered, stopped, lost, lostUnnamed} {
		row("**"+string(counted)+"**", func(column int) any {
			n := 0
			for i := range played {
				if outcomes[i*len(chosen)+column] == counted {
					n++
				}
			}
			return n
		})
	}
}
