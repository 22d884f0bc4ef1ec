// Package hostfile owns the claim that a host has on a data directory, and host.json,
// by which commands find that host. The file counts only while the claim's lock is
// held, so one that a killed host left behind misleads nobody. It imports only fault.
package hostfile

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	infoName = "host.json"
	lockName = "host.lock"
	poll     = 20 * time.Millisecond
	// probeTime outlasts the moment for which isClaimed takes the lock.
	probeTime = 500 * time.Millisecond
)

// Info is the content of host.json.
type Info struct {
	PID             int    `json:"pid"`
	APIURL          string `json:"api_url"`
	ConsoleURL      string `json:"console_url"`
	Token           string `json:"token,omitempty"`
	TemporalAddress string `json:"temporal_address"`
	Namespace       string `json:"namespace"`
	// UIURL is empty unless Temporal is embedded.
	UIURL string `json:"ui_url"`
}

// ErrTaken reports that another host has the data directory.
var ErrTaken = errors.New("another host runs on the data directory")

// Claim is a host's hold on a data directory. It ends with the process, at the latest.
type Claim struct {
	path string
	lock *flock.Flock
}

// Take claims a directory that exists, or fails with ErrTaken.
func Take(ctx context.Context, dir string) (*Claim, error) {
	c := &Claim{path: filepath.Join(dir, infoName), lock: flock.New(filepath.Join(dir, lockName))}
	trying, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	if locked, err := c.lock.TryLockContext(trying, poll); !locked {
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = ErrTaken
		}
		return nil, err
	}
	if err := c.Withdraw(); err != nil {
		return nil, errors.Join(err, c.lock.Close())
	}
	return c, nil
}

// Publish writes host.json whole, for its owner's eyes only.
func (c *Claim) Publish(info Info) error {
	content, err := json.MarshalIndent(info, "", "  ")
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(c.path), infoName+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(append(content, '\n'))
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), c.path)
}

// Withdraw removes host.json.
func (c *Claim) Withdraw() error {
	if err := os.Remove(c.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Release ends the claim.
func (c *Claim) Release() error { return errors.Join(c.Withdraw(), c.lock.Close()) }

// isClaimed reports whether a host has claimed a directory. It creates nothing.
func isClaimed(dir string) (bool, error) {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fault.New(fault.Unavailable, "cannot use the data directory: %v", err).WithHint("Check --data and UNSTITCH_DATA.")
	}
	return !free, lock.Close()
}

// Find returns the host of a directory, or nil if none runs. It waits for one that
// is starting or ending.
func Find(ctx context.Context, dir string) (*Info, error) {
	for {
		if claimed, err := isClaimed(dir); !claimed {
			return nil, err
		}
		if info, err := read(dir); !errors.Is(err, fs.ErrNotExist) {
			return info, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// AwaitGone returns once the host with a process id no longer has a directory.
func AwaitGone(ctx context.Context, dir string, pid int) error {
	for {
		if info, err := Find(ctx, dir); info == nil || info.PID != pid {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func read(dir string) (*Info, error) {
	path := filepath.Join(dir, infoName)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	info := &Info{}
	if err := json.Unmarshal(content, info); err != nil {
		return nil, fault.New(fault.Corrupt, "cannot read %s: %v", path, err).WithHint("End the host, and start it again.")
	}
	return info, nil
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(poll):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
