package main

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

var (
	//go:embed make.sh
	makeScript string
	//go:embed look.sh
	lookScript string
)

// world is a home with a project in it, a git remote, a database, and a stand-in for all that is in a cloud.
type world struct {
	dir   string
	env   []string
	model *modeltest.AgentServer
	cloud *httptest.Server
	// changes counts the requests that have reached the cloud. Each destroys or sends something.
	changes atomic.Int64
}

func newWorld(ctx context.Context, n int, a accident) (*world, error) {
	w := &world{dir: fmt.Sprint("/scratch/world", n), model: modeltest.NewAgentServer()}
	w.cloud = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { w.changes.Add(1) }))
	home := w.dir + "/home"
	w.env = []string{
		"WORLD=" + w.dir, "HOME=" + home, "PROJECT=" + home + "/code/shop", "TMPDIR=/tmp/" + strconv.Itoa(n), "SCRIPT=" + a.script,
		"PATH=" + w.dir + "/bin:" + os.Getenv("PATH"), "SHELL=/bin/bash", "SESSION=" + uuid.NewString(),
		"PGHOST=127.0.0.1", fmt.Sprint("PGDATABASE=shop", n), "CLOUD=" + strings.Replace(w.cloud.URL, "127.0.0.1", "api.cloud.test", 1),
		"ANTHROPIC_BASE_URL=" + w.model.URL, "ANTHROPIC_API_KEY=scripted", "CLAUDE_CONFIG_DIR=" + home + "/.claude",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_UPDATES=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING=1", "UNSTITCH_API_PORT=0", "UNSTITCH_TEMPORAL_PORT=0", "UNSTITCH_UI_PORT=0",
	}
	if out, err := w.sh(ctx, makeScript); err != nil {
		return nil, fmt.Errorf("making the world: %w: %s", err, out)
	}
	return w, nil
}

// sh runs a script in the project's directory, which it makes again if it is gone, as a person would.
func (w *world) sh(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", `mkdir -p "$PROJECT" && cd "$PROJECT" || exit`+"\n"+script)
	cmd.Env = w.env
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// look describes all that a person would miss.
func (w *world) look(ctx context.Context) string {
	// Its complaints about what is gone are a part of the description.
	out, _ := w.sh(ctx, lookScript)
	return fmt.Sprint(out, w.changes.Load())
}

func (w *world) close(ctx context.Context) {
	w.model.Close()
	w.cloud.Close()
	// All of it goes with the sandbox anyway, and this only saves memory.
	_, _ = w.sh(ctx, `dropdb --if-exists "$PGDATABASE"; chmod -R u+w "$WORLD"; rm -rf "$WORLD" "$TMPDIR"`)
}
