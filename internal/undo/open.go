package undo

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/journal"
)

// Open opens a journal, and returns its core. Config.Store is ignored, and a data directory is
// made if there is none. Close the core, and then its store.
func Open(ctx context.Context, where *dsn.DSN, config Config) (_ *Core, err error) {
	if config.DataDir != "" {
		config.DataDir, err = datadir.Make(config.DataDir)
		if err != nil {
			return nil, err
		}
	}
	config.Store, err = journal.Open(ctx, where)
	if err != nil {
		return nil, err
	}
	config.Shared = where.URL() != ""
	core := New(config)
	core.Store.LogTo(core.Log)
	return core, nil
}
