package attach

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// The default bounds on a project's history.
const (
	defaultMaxAge   = 30 * 24 * time.Hour
	defaultMaxBytes = 1 << 30
)

// placeFile is what makes a data directory an attached project's.
const placeFile = "attached.json"

// Place says where an attached project and its data are, and what is recorded there.
type Place struct {
	Data string `json:"-"`
	Root string `json:"root"`
	// Identity tells the project's directory from any other, whatever its name. It is empty where
	// the file system cannot.
	Identity string        `json:"identity,omitempty"`
	MaxAge   time.Duration `json:"max_age"`
	MaxBytes int64         `json:"max_bytes"`
	// Programs holds those that have been attached or detached here, by name.
	Programs map[string]Attachment `json:"programs"`
	// Parent is the data directory of the project of which this is a linked worktree. That one
	// decides for the programs that are not listed here.
	Parent string `json:"parent,omitempty"`
	// OwnHooks says that it was attached when hooks went in a project's own settings. Those go on
	// working for the programs that are not listed.
	OwnHooks bool `json:"own_hooks,omitempty"`

	// stored is the content of placeFile, and moved says that Root is no longer the one in there.
	stored string
	moved  bool
}

// Attachment is how one program stands with a project.
type Attachment struct {
	// Settings are the files that were given its hooks. A user may have several profiles.
	Settings []string `json:"settings,omitempty"`
	// Detached is when its recording was ended, if it has been.
	Detached time.Time `json:"detached,omitzero"`
	// NoGuard says that its calls are only recorded.
	NoGuard bool `json:"no_guard,omitempty"`
	// Sandbox says that attach has turned the program's own sandbox on.
	Sandbox bool `json:"sandbox,omitempty"`
}

// attachment reports false for a program that has been neither attached nor detached.
func (p *Place) attachment(program string) (Attachment, bool) {
	a, listed := p.Programs[program]
	if listed {
		return a, true
	}
	if parent := p.parent(); parent != nil {
		a, listed = parent.Programs[program]
	}
	return a, listed
}

// parent returns nil for a project that is no worktree, or whose parent's data is gone.
func (p *Place) parent() *Place {
	if p.Parent == "" {
		return nil
	}
	parent, _ := readPlace(p.Parent)
	return parent
}

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	return workspace.RealPath(dir), err
}

func readPlace(data string) (*Place, error) {
	path := filepath.Join(data, placeFile)
	// A data directory that cannot be reached is reported by whatever needs it.
	if !exists(path) {
		return nil, nil
	}
	place := &Place{Data: data}
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, place)
	}
	if err != nil || !filepath.IsAbs(place.Root) || place.MaxAge <= 0 || place.MaxBytes <= 0 {
		return nil, fault.New(fault.Corrupt, "%s cannot be read, or is damaged", path).WithHint("Remove it, and attach the project again. Its history stays.")
	}
	place.stored = strings.TrimSpace(string(content))
	if place.Programs == nil {
		place.Programs = map[string]Attachment{}
		place.OwnHooks = true
	}
	return place, nil
}

func (p *Place) errOtherProject() error {
	return fault.New(fault.InvalidField, "%s holds the history of another project, %s", p.Data, p.Root).
		WithHint("Give each project a data directory of its own, or leave out --data and UNSTITCH_DATA.")
}

func (p *Place) holds(dir string) bool {
	dir, err := filepath.Abs(dir)
	return err == nil && !filepath.IsAbs(inProject(p.Root, dir))
}

func (p *Place) path(name string) string { return filepath.Join(p.Data, name) }

// save writes the place, if it has changed since it was read.
func (p *Place) save() error {
	content, err := json.Marshal(p)
	if err != nil || string(content) == p.stored {
		return err
	}
	if err := replaceFile(p.path(placeFile), append(content, '\n'), 0o600); err != nil {
		return err
	}
	p.stored = string(content)
	return nil
}

// writeJSON replaces one of our own files, and makes its directory.
func writeJSON(path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replaceFile(path, content, 0o600)
}

// readJSON reports whether a file is there, and holds such a value.
func readJSON(path string, value any) bool {
	content, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(content, value) == nil
}

// replaceFile writes a file whole or not at all. One that exists keeps its mode.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	temporary := path + "." + rand.Text()[:8]
	err := os.WriteFile(temporary, content, mode)
	if old, missing := os.Stat(path); err == nil && missing == nil {
		err = os.Chmod(temporary, old.Mode().Perm())
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		// It may never have been made.
		_ = os.Remove(temporary)
	}
	return err
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
