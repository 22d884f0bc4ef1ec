// Bench measures Unstitch beside its peers. Run it from the repository's root:
//
//	go -C bench run .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

type row struct {
	name    string
	measure func(*bench) error
}

var rows = []row{
	{"history", (*bench).history},
	{"bare", (*bench).bare},
	{"langgraph", (*bench).langGraph},
	{"client", (*bench).pythonClient},
	{"rewind", (*bench).rewind},
	{"promptise", (*bench).promptise},
	{"call-rust", (*bench).rustCall},
	{"call-go", (*bench).goCall},
	{"files", (*bench).files},
	{"scans", (*bench).scans},
	{"hook", (*bench).hook},
	{"idle", (*bench).idle},
	{"throughput", (*bench).throughput},
	{"waiting", (*bench).waiting},
	{"threads-idle", on(false, (*bench).idleThreads)},
	{"threads-active", on(false, (*bench).activeThreads)},
	{"threads-revert", on(false, (*bench).incident)},
	{"threads-reverses", (*bench).checkedReverses},
	{"rows", on(false, (*bench).capture)},
	{"rows-pg", on(true, (*bench).capture)},
	{"threads-idle-pg", on(true, (*bench).idleThreads)},
	{"threads-active-pg", on(true, (*bench).activeThreads)},
	{"threads-revert-pg", on(true, (*bench).incident)},
}

const durability = `How durable each is
  Unstitch   The event and every step are synced to the journal before the next step, and
             to Temporal's database too (both SQLite, WAL, synchronous=full). After a
             crash the run goes on by itself.
  Temporal   The bare workflow is on the same server and settings, with no journal.
  LangGraph  Every step's checkpoint is synced (SQLite, WAL, synchronous=full), while the
             next step runs, and all before the turn returns. After a crash the caller
             invokes the thread again. Its tool is a Python function, with no sandbox.
  Promptise  Entries are appended to a file without a sync; only its separate checkpoint
             file is synced. Its offline engine works out the state, and resumes no agent.
  Git        Its objects and index are not synced, which is its default. A scan's are.
  Extism     Variables are in memory, for both hosts. Its calls have no time limit here.
`

// options holds the flags.
type options struct {
	quick                                bool
	rows, dir, chart, profiles, postgres string
}

func main() {
	var opts options
	flag.StringVar(&opts.rows, "rows", names(), "the rows to measure, with commas between")
	flag.BoolVar(&opts.quick, "quick", false, "use small sizes and few rounds, to check that all works")
	flag.StringVar(&opts.dir, "dir", "", "the `directory` whose disk is measured (default: the temporary one)")
	flag.StringVar(&opts.chart, "chart", "chart.svg", "the `file` for the chart")
	flag.StringVar(&opts.profiles, "cpuprofile", "", "a `directory` for CPU profiles of the measured rounds, one for each result")
	flag.StringVar(&opts.postgres, "postgres", "", "the `URL` of a PostgreSQL user who may create databases, for the rows that end in -pg")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func names() string {
	var all []string
	for _, r := range rows {
		all = append(all, r.name)
	}
	return strings.Join(all, ",")
}

func run(ctx context.Context, opts options) error {
	if os.Getenv(idleVariable) != "" {
		_, err := measure(ctx, opts, row{"idle", (*bench).idleChild})
		return err
	}
	var picked []row
	for name := range strings.SplitSeq(opts.rows, ",") {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
		if i < 0 {
			return fmt.Errorf("there is no row %q; the rows are %s", name, names())
		}
		picked = append(picked, rows[i])
	}
	if _, err := os.Stat(requirements); err != nil {
		return errors.New("the benchmark runs in its own directory, as with `go -C bench run .`")
	}

	machine := fmt.Sprintf("%d cores, %s/%s, %s.", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if opts.quick {
		machine += " A quick run: the targets are for full sizes."
	}
	fmt.Printf("%s\nA ratio is the first figure below it over the second: the median of the rounds, and their range.\n\n", machine)
	var results []report.Result
	var failures error
	for _, r := range picked {
		started := time.Now()
		measured, err := measure(ctx, opts, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, result := range measured {
			fmt.Println(result)
		}
		results = append(results, measured...)
		fmt.Fprintf(os.Stderr, "(%s took %s)\n\n", r.name, time.Since(started).Round(time.Second))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s was not measured: %w", r.name, err))
		}
	}
	fmt.Print(durability)
	return errors.Join(failures, os.WriteFile(opts.chart, []byte(report.Chart(results, machine)), 0o644))
}
