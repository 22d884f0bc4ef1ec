package undo

import (
	"context"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Version returns one of an agent's deployments by its number, as it was stored.
func Version(tx *journal.Snapshot, number int64) (*manifest.Deployment, error) {
	agent, versions := record.AgentOf(tx.P.Name), tx.Versions()
	i := slices.IndexFunc(versions, func(v record.Version) bool { return v.Number == number })
	if i < 0 {
		return nil, fault.New(fault.NotFound, "%s has no deployment %d", agent, number).WithHint("List them with: unstitch deployments %s", agent)
	}
	if !tx.HasBlob(versions[i].Digest) {
		return nil, errVersionPruned(number)
	}
	d, err := tx.Deployment(versions[i].Digest)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.Blobs(), func(hash string) bool { return !tx.HasBlob(hash) }) {
		return nil, errVersionPruned(number)
	}
	return d.Stored(), nil
}

func errVersionPruned(number int64) error {
	return fault.New(fault.EntryPruned, "deployment %d was pruned", number).WithHint("Deploy its manifest again from your own copy.")
}

// Rollback makes an earlier deployment the present one, under a new number. It stays so
// until the next deploy, whatever the files on disk hold.
func (c *Core) Rollback(ctx context.Context, name string, number int64, actor string) error {
	return c.Change(ctx, name, func(tx *journal.Tx) error {
		if err := MustBeAgent(name, "be rolled back"); err != nil {
			return err
		}
		d, err := Version(tx.Snapshot, number)
		if err != nil {
			return err
		}
		tx.Deploy(d, nil, fmt.Sprintf("rolled back to %d by %s", number, actor))
		process.Pin(tx, true)
		return nil
	})
}
