package plugins

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestOnlyALongCompileIsReported(t *testing.T) {
	for took, want := range map[time.Duration]int{time.Second: 0, 7 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			r := Runtime{logger: hclog.New(&hclog.LoggerOptions{Output: &log})}
			stop := r.reportProgress(strings.Repeat("a", 64), 20<<20)
			time.Sleep(took)
			stop()
			if strings.Count(log.String(), "for the first time") != want || strings.Contains(log.String(), "finished") != (want > 0) {
				t.Errorf("a compile of %s logged:\n%s", took, &log)
			}
		})
	}
}
