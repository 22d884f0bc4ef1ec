package attach

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// state is the user's directory of all that is attached. It lies outside the projects, where
// neither git clean nor the agent's rm reaches it.
type state string

// The directories of a [state].
const (
	// projectsDir holds the data directories that the user has not named.
	projectsDir = "projects"
	// indexDir has two pointers to each project's data: one named for its path, and one for its
	// identity. So a hook finds its project, or that there is none, with a few small reads.
	indexDir = "index"
	// originalsDir says how each settings file was before it got hooks.
	originalsDir = "settings"
	// visitsDir says in which other projects a session has a turn open.
	visitsDir = "visits"
	// asksDir holds the commands that the guard has stopped, and their approvals.
	asksDir = "asks"
)

func userState() (state, error) {
	dir := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fault.New(fault.MissingField, "there is no state directory: %v", err).WithHint("Set HOME or XDG_STATE_HOME.")
		}
		dir = filepath.Join(home, ".local", "state")
	}
	return state(filepath.Join(dir, "unstitch")), nil
}

func shortHash(text string) string { return tree.Hash([]byte(text))[:16] }

// path returns the entry for a key in one of the directories.
func (s state) path(dir, key string) string { return filepath.Join(string(s), dir, shortHash(key)) }

// freeData returns the data directory for a new project. One that has moved away keeps its own.
func (s state) freeData(root string) string {
	// Whoever has removed a damaged place file still has the history beside it.
	var known pointer
	if readJSON(s.path(indexDir, root), &known) && filepath.Dir(known.Data) == filepath.Join(string(s), projectsDir) && isFreeFor(known.Data, root) {
		return known.Data
	}
	data := s.path(projectsDir, root)
	for n := 2; !isFreeFor(data, root); n++ {
		data = fmt.Sprintf("%s-%d", s.path(projectsDir, root), n)
	}
	return data
}

// isFreeFor is also true of data that another hook has just made for the same directory.
func isFreeFor(data, root string) bool {
	place, err := readPlace(data)
	return err == nil && (place == nil || place.Root == root && place.Identity == identityOf(root))
}

// pointer is an entry of the index. It may be out of date, and the place that it leads to decides.
type pointer struct {
	Root string `json:"root"`
	// Data is relative to the root if it lies there, since it then moves with it.
	Data string `json:"data"`
}

func (p pointer) follow(root string) (*Place, error) {
	if filepath.IsAbs(p.Data) {
		return readPlace(p.Data)
	}
	return readPlace(filepath.Join(root, p.Data))
}

// lookUp returns the place to which the index leads from a directory's path or identity, or nil.
func (s state) lookUp(key, dir string) (*Place, error) {
	var found pointer
	if key == "" || !readJSON(s.path(indexDir, key), &found) {
		return nil, nil
	}
	return found.follow(dir)
}

// atPath returns the project that is or was at a path, or nil.
func (s state) atPath(dir string) (*Place, error) {
	place, err := s.lookUp(dir, dir)
	if place != nil || err != nil {
		return place, err
	}
	return readPlace(s.path(projectsDir, dir))
}

// enter makes the index lead to a project.
func (s state) enter(p *Place) error {
	data, err := filepath.Abs(p.Data)
	if err != nil {
		return err
	}
	entry := pointer{Root: p.Root, Data: inProject(p.Root, data)}
	if filepath.IsAbs(entry.Data) {
		entry.Data = data
	}
	for _, key := range []string{p.Root, p.Identity} {
		var known pointer
		if key != "" && (!readJSON(s.path(indexDir, key), &known) || known != entry) {
			err = errors.Join(err, writeJSON(s.path(indexDir, key), entry))
		}
	}
	return err
}

// identify notes which directory the project is now, and keeps the index true.
func (p *Place) identify() error {
	if exists(p.Root) {
		p.Identity = identityOf(p.Root)
	}
	s, noState := userState()
	if noState != nil || !p.isIndexed(s) {
		return nil
	}
	// Only attach takes a directory from the project that has it.
	other, _ := s.atPath(p.Root)
	if !p.moved && other != nil && other.Root == p.Root && !sameFile(other.Data, p.Data) {
		return nil
	}
	return s.enter(p)
}

// isIndexed reports false for a data directory that was only ever named to record commands.
func (p *Place) isIndexed(s state) bool {
	for _, a := range p.Programs {
		if len(a.Settings) > 0 {
			return true
		}
	}
	return p.OwnHooks || filepath.Dir(p.Data) == filepath.Join(string(s), projectsDir)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
