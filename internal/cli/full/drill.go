package full

import (
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/openapi"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// Drill tries a reverse, with a journal in memory.
func (Host) Drill(ctx context.Context, path string, asked service.Drill) (out service.Drilled, err error) {
	h, err := host.Open(ctx, host.Options{Logger: cli.QuietLogger(hclog.Warn)})
	if err != nil {
		return out, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	return h.Drill(ctx, path, asked)
}

// FromOpenAPI writes the text of a manifest from the description of an API.
func (Host) FromOpenAPI(path, name string, only []string) (manifest.Draft, error) {
	return openapi.Convert(path, name, only)
}
