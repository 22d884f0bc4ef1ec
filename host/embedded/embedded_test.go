package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const queue = "test"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts Options) (*Server, client.Client) {
	t.Helper()
	s, err := Start(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	c, err := client.Dial(client.Options{
		HostPort: s.Address(), Namespace: s.Namespace(), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	must(t, err)
	t.Cleanup(c.Close)
	return s, c
}

// work runs the workflow "relay", which hands its input to an activity.
func work(t *testing.T, c client.Client) <-chan string {
	t.Helper()
	heard := make(chan string, 100)
	hear := func(_ context.Context, text string) error { heard <- text; return nil }
	w := worker.New(c, queue, worker.Options{})
	w.RegisterActivity(hear)
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context, text string) error {
		return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Minute), hear, text).Get(ctx, nil)
	}, workflow.RegisterOptions{Name: "relay"})
	must(t, w.Start())
	t.Cleanup(w.Stop)
	return heard
}

func TestWorkflowSurvivesRestart(t *testing.T) {
	opts := Options{Dir: filepath.Join(t.TempDir(), "a b?#%20é"), NoUI: true, Namespace: "agents"}
	first, c := start(t, opts)
	_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "kept", TaskQueue: queue}, "relay", "hello")
	must(t, err)
	if _, err := Start(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "another Temporal server") {
		t.Fatalf("a second server on the directory: %v", err)
	}
	must(t, first.Close())

	// The file alone is enough, and so is the same port.
	data, err := os.ReadFile(filepath.Join(opts.Dir, fileName))
	must(t, err)
	must(t, os.RemoveAll(opts.Dir))
	must(t, os.Mkdir(opts.Dir, 0o700))
	must(t, os.WriteFile(filepath.Join(opts.Dir, fileName), data, 0o600))
	address, err := net.ResolveTCPAddr("tcp", first.Address())
	must(t, err)
	opts.Port = address.Port
	_, c = start(t, opts)
	heard := work(t, c)
	must(t, c.GetWorkflow(t.Context(), "kept", "").Get(t.Context(), nil))
	if got := <-heard; got != "hello" {
		t.Errorf("the activity got %q", got)
	}
	must(t, withDatabase(filepath.Join(opts.Dir, fileName), func(db *sql.DB) error {
		var mode string
		err := db.QueryRow("PRAGMA journal_mode").Scan(&mode)
		if mode != "wal" {
			t.Errorf("journal_mode is %q", mode)
		}
		return err
	}))
}

func TestLostDatabaseStartsEmpty(t *testing.T) {
	opts := Options{Dir: t.TempDir(), NoUI: true}
	first, c := start(t, opts)
	_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "lost", TaskQueue: queue}, "relay", "hello")
	must(t, err)
	must(t, first.Close())
	must(t, os.Remove(filepath.Join(opts.Dir, fileName)))

	_, c = start(t, opts)
	if _, err := c.DescribeWorkflowExecution(t.Context(), "lost", ""); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("the workflow of the deleted file: %v", err)
	}
}

func TestInMemory(t *testing.T) {
	s, c := start(t, Options{})

	t.Run("schedules fire", func(t *testing.T) {
		heard := work(t, c)
		_, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
			ID:     "tick",
			Spec:   client.ScheduleSpec{CronExpressions: []string{"@every 1s"}, TimeZoneName: "Europe/Berlin"},
			Action: &client.ScheduleWorkflowAction{Workflow: "relay", Args: []any{"tick"}, TaskQueue: queue},
		})
		must(t, err)
		if got := <-heard; got != "tick" {
			t.Errorf("the activity got %q", got)
		}
	})

	t.Run("closed workflows are kept", func(t *testing.T) {
		reply, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
		must(t, err)
		if got := reply.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(); got != retention {
			t.Errorf("retention is %v", got)
		}
	})

	get := func(t *testing.T, path, host string) (int, []byte) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.UIURL()+path, nil)
		must(t, err)
		req.Host = host
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		return resp.StatusCode, body
	}

	t.Run("the UI answers only to local names", func(t *testing.T) {
		for host, want := range map[string]int{
			"": 200, "localhost:9000": 200, "[::1]:8233": 200,
			"other.example": 403, "localhost.other.example:8233": 403, "127.0.0.1.other.example": 403,
		} {
			for _, path := range []string{"/", "/api/v1/namespaces/default"} {
				if got, body := get(t, path, host); got != want {
					t.Errorf("%s with Host %q: %d %.200s", path, host, got, body)
				}
			}
		}
	})

	t.Run("the UI fetches no news", func(t *testing.T) {
		_, body := get(t, "/api/v1/settings", "")
		var settings struct{ DisableNewsFetch, NotifyOnNewVersion bool }
		must(t, json.Unmarshal(body, &settings))
		if !settings.DisableNewsFetch || settings.NotifyOnNewVersion {
			t.Errorf("settings: %s", body)
		}
	})
}

func TestTakenPortNamesItsFlag(t *testing.T) {
	taken, err := listenSpare()
	must(t, err)
	defer func() { _ = taken.Close() }()
	dir := t.TempDir() // Shared, so a failed start must also give up its lock.
	for flag, opts := range map[string]Options{
		"--temporal-port": {Dir: dir, Port: portOf(taken)},
		"--ui-port":       {Dir: dir, UIPort: portOf(taken)},
	} {
		_, err := Start(t.Context(), opts)
		if e := fault.As(err); e == nil || !strings.Contains(e.Hint, flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestSchemaVersions(t *testing.T) {
	changed := func(statements string) string {
		path := filepath.Join(t.TempDir(), fileName)
		must(t, prepareFile(t.Context(), path))
		must(t, withDatabase(path, func(db *sql.DB) error { _, err := db.Exec(statements); return err }))
		return path
	}

	old := changed(`DROP TABLE current_chasm_executions; UPDATE unstitch_schema SET version = '0.10' WHERE part = 'temporal'`)
	must(t, prepareFile(t.Context(), old))
	must(t, prepareFile(t.Context(), old))
	must(t, withDatabase(old, func(db *sql.DB) error { _, err := db.Exec(`SELECT * FROM current_chasm_executions`); return err }))

	garbage := filepath.Join(t.TempDir(), fileName)
	must(t, os.WriteFile(garbage, []byte(strings.Repeat("not a database ", 100)), 0o600))
	for path, want := range map[string]fault.Code{
		changed(`UPDATE unstitch_schema SET version = '0.100'`): fault.NewerFormat,
		changed(`DROP TABLE unstitch_schema`):                   fault.Corrupt,
		garbage:                                                 fault.Corrupt,
	} {
		if _, err := Start(t.Context(), Options{Dir: filepath.Dir(path)}); !fault.Is(err, want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}
