package attach

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// The default bounds on a project's history.
const (
	defaultMaxAge   = 30 * 24 * time.Hour
	defaultMaxBytes = 1 << 30
)

// placeFile is what makes a data directory an attached project's.
const placeFile = "attached.json"

// Place says where an attached project and its data are, and how much history it keeps.
type Place struct {
	Data     string        `json:"-"`
	Root     string        `json:"root"`
	MaxAge   time.Duration `json:"max_age"`
	MaxBytes int64         `json:"max_bytes"`
}

// dataOf returns the default data directory of a project. It lies outside the project, where
// neither git clean nor the agent's rm reaches it.
func dataOf(root string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fault.New(fault.MissingField, "there is no state directory: %v", err).WithHint("Set XDG_STATE_HOME, or name a directory with --data.")
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "unstitch", "projects", tree.Hash([]byte(root))[:16]), nil
}

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	return workspace.RealPath(dir), err
}

// Find returns the attached project that holds a directory, or nil. With a data directory it
// returns that one's project, wherever it is.
func Find(dir, data string) (*Place, error) {
	if data != "" {
		return readPlace(data)
	}
	dir, err := realDir(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		data, noState := dataOf(dir)
		if noState != nil {
			return nil, nil
		}
		place, err := readPlace(data)
		if place != nil || err != nil || dir == filepath.Dir(dir) {
			return place, err
		}
	}
	return nil, err
}

func readPlace(data string) (*Place, error) {
	path := filepath.Join(data, placeFile)
	// A data directory that cannot be reached is reported by whatever needs it.
	if _, err := os.Stat(path); err != nil {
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
	return place, nil
}

// PlaceFor returns the place of the project in a directory, which need not be attached yet.
// An empty data asks for the default. It writes nothing.
func PlaceFor(dir, data string) (*Place, error) {
	root, err := realDir(dir)
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir()
	if root == filepath.Dir(root) || home != "" && root == workspace.RealPath(home) && data == "" {
		return nil, fault.New(fault.InvalidField, "%s is not a project, and all that is in it would be saved", root).WithHint("Run this in the project's directory.")
	}
	if data == "" {
		if data, err = dataOf(root); err != nil {
			return nil, err
		}
	}
	place, err := readPlace(data)
	switch {
	case err != nil:
		return nil, err
	case place == nil:
		return &Place{Data: data, Root: root, MaxAge: defaultMaxAge, MaxBytes: defaultMaxBytes}, nil
	case place.Root != root:
		return nil, place.errOtherProject()
	}
	return place, nil
}

// Enclosing returns the attached project that holds a directory, or else [PlaceFor] it.
func Enclosing(dir, data string) (*Place, error) {
	place, err := Find(dir, data)
	if err != nil || place != nil && place.holds(dir) {
		return place, err
	}
	return PlaceFor(dir, data)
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

func (p *Place) save() error {
	known, _ := readPlace(p.Data)
	if known != nil && *known == *p {
		return nil
	}
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return replaceFile(p.path(placeFile), append(content, '\n'), 0o600)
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
