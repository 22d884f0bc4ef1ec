package service

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// Deployment is one version of an agent's manifest, with its plugins.
type Deployment struct {
	Number int64 `json:"deployment"`
	// Time is zero if it is not known.
	Time    time.Time `json:"timestamp,omitzero"`
	Reason  string    `json:"reason"`
	Current bool      `json:"current,omitempty"`
	// Pruned says that its content is gone, so it cannot be rolled back to.
	Pruned bool `json:"pruned,omitempty"`
}

// Deployments returns an agent's deployments, oldest first. They are numbered from 1.
func (s *Service) Deployments(ctx context.Context, name string) ([]Deployment, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) (all []Deployment, err error) {
		for _, v := range tx.Versions() {
			all = append(all, Deployment{Number: v.Number, Time: v.At, Reason: v.Reason, Pruned: !tx.HasBlob(v.Digest)})
		}
		all[len(all)-1].Current = true
		return all, nil
	})
}

// DiffDeployment returns what a deployment changed from the one before it, as a unified diff
// of their settings and their plugins' digests.
func (s *Service) DiffDeployment(ctx context.Context, name string, number int64) (string, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) (string, error) {
		after, err := s.describeVersion(tx, number)
		var before string
		if err == nil && number > tx.Versions()[0].Number {
			before, err = s.describeVersion(tx, number-1)
		}
		return udiff.Unified(fmt.Sprint("deployment ", number-1), fmt.Sprint("deployment ", number), before, after), err
	})
}

func (s *Service) describeVersion(tx *journal.Snapshot, number int64) (string, error) {
	d, err := undo.Version(tx, number)
	if err != nil {
		return "", err
	}
	text, err := d.Describe()
	s.core.Learn(d)
	s.core.Redact(&text)
	return text, err
}

// Rollback makes an earlier deployment the present one, under a new number, from each
// thread's next run on. The files on disk are then not watched until the next deploy.
func (s *Service) Rollback(ctx context.Context, name string, number int64, actor string) (Status, error) {
	want, err := read(ctx, s, name, func(tx *journal.Snapshot) ([]manifest.Trigger, error) {
		d, err := undo.Version(tx, number)
		if err != nil {
			return nil, err
		}
		return WantedTriggers(tx.P, d), nil
	})
	if err == nil {
		err = s.hosting.ChangeTriggers(ctx, name, want, func() error { return s.core.Rollback(ctx, name, number, s.core.Actor(actor)) })
	}
	if err != nil {
		return Status{}, err
	}
	return s.Status(ctx, name)
}

// onDisk is what a manifest's file was found to hold, at one size and time.
type onDisk struct {
	stamp   string
	differs bool
}

// differsOnDisk reports whether the file that an agent was deployed from now says something
// else. It reports false if this host has no such file.
func (s *Service) differsOnDisk(p *record.Process, d *manifest.Deployment) bool {
	info, err := os.Stat(d.Manifest.Path)
	if err != nil || p.Fork != nil {
		return false
	}
	stamp := fmt.Sprint(p.Deployment, info.Size(), info.ModTime())
	if known, ok := s.manifests.Load(p.Name); ok && known.(onDisk).stamp == stamp {
		return known.(onDisk).differs
	}
	differs := true
	if m, _, err := manifest.Load(d.Manifest.Path); err == nil {
		now, _ := record.Encode(m)
		deployed, _ := record.Encode(d.Manifest)
		// Under another name the file is another agent's, of which this is a copy.
		differs = m.Name == p.Name && !bytes.Equal(now, deployed)
	}
	s.manifests.Store(p.Name, onDisk{stamp, differs})
	return differs
}

// WantedTriggers returns the triggers that a process should have.
func WantedTriggers(p *record.Process, d *manifest.Deployment) []manifest.Trigger {
	if p.Stop || p.Fork != nil && p.Fork.NoTriggers {
		return nil
	}
	return d.Manifest.Triggers
}
