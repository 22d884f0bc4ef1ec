package host_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/trigger"
)

func TestGitHubsTypeOfEventReachesTheModel(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "triggers: [{type: webhook, webhook_port: 0, signature_scheme: github, hmac_secret: '${PAY_KEY}', events: [delete]}]")
	const body = `{"ref":"v1","ref_type":"tag"}`
	for event, want := range map[string]int{"create": http.StatusOK, "delete": http.StatusAccepted} {
		req := must(http.NewRequestWithContext(w.ctx, http.MethodPost, a.status().Webhooks[0], strings.NewReader(body)))(w)
		req.Header.Set("X-Hub-Signature-256", trigger.Sign(payKey, []byte(body)))
		req.Header.Set("X-GitHub-Event", event)
		resp, err := http.DefaultClient.Do(req)
		w.ok(err)
		w.ok(resp.Body.Close())
		w.equal(resp.StatusCode, want)
	}
	w.heard("run.completed")
	w.contains(fmt.Sprint(w.prompt().Messages), "Event type: delete\n"+body)
}

// The name tells the harness that the journal will not verify.
func TestAHostWhoseDataIsDeletedOrCorruptSaysSo(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	a.say("hello")
	w.ok(w.Ready(w.ctx))
	w.ok(os.RemoveAll(w.options.DataDir))

	w.fails("UNAVAILABLE")(w.Send(w.ctx, "p", "lost", ""))
	w.contains(fmt.Sprint(w.Ready(w.ctx)), "was deleted")
	w.contains(fmt.Sprint(must(w.Verify(w.ctx, "p"))(w).Problems), "was deleted")
	var rescued strings.Builder
	w.ok(w.Export(w.ctx, "p", &rescued))
	w.contains(rescued.String(), "hello")
}

// readerFunc runs when a reader reaches it.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestAKilledImportOrPruneLeavesNoFile(t *testing.T) {
	long(t)
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot lose its name")
	}
	w := newWorld(t)
	w.deploy("p", "").say("hello")
	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "p", &export))

	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	midway := readerFunc(func() { w.equal(len(must(os.ReadDir(temporary))(w)), 0) })
	must(w.Import(w.ctx, io.MultiReader(&export, midway), "copy"))(w)

	archives := filepath.Join(w.options.DataDir, "archive")
	w.ok(os.MkdirAll(archives, 0o700))
	for _, name := range []string{".partial-123", "p-before-9.jsonl.gz"} {
		w.ok(os.WriteFile(filepath.Join(archives, name), nil, 0o600))
	}
	w.restart()
	w.equal(must(filepath.Glob(filepath.Join(archives, "*")))(w), []string{filepath.Join(archives, "p-before-9.jsonl.gz")})
}
