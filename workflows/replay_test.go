package workflows_test

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/workflows"
)

// Users' workflows are running on these histories, so a saved one never changes. To
// add some: go test ./host -run HistoriesReplay -save-histories v4
func TestSavedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("no histories: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
				Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor()},
			})
			if err != nil {
				t.Fatal(err)
			}
			workflows.Register(replayer)
			if err := replayer.ReplayWorkflowHistoryFromJSONFile(hclog.NewNullLogger(), file); err != nil {
				t.Fatal(err)
			}
		})
	}
}
