package attach

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// maxSiblings bounds the search for a project that has been renamed.
const maxSiblings = 4096

// Find returns the attached project that holds a directory, or nil. With a data directory it
// returns that one's project, wherever it is, or else the worktree of it that holds the directory.
// It writes nothing: a move, or a new worktree, is noted by [Place.Open].
func Find(dir, data string) (*Place, error) {
	if data == "" {
		return findIndexed(dir)
	}
	named, err := readPlace(data)
	if named == nil {
		return nil, err
	}
	// What is wrong with another project does not matter here.
	found, _ := findIndexed(dir)
	switch {
	case found != nil && sameFile(found.Parent, data):
		return found, nil
	case found != nil && found.moved && sameFile(found.Data, data):
		named.moveTo(found.Root)
	}
	return named, nil
}

func findIndexed(dir string) (*Place, error) {
	s, noState := userState()
	if noState != nil {
		return nil, nil
	}
	dir, err := realDir(dir)
	if err != nil {
		return nil, err
	}
	for root := range upFrom(dir) {
		place, err := s.rootedAt(root)
		if place != nil || err != nil {
			return place, err
		}
		repo, ok := gitstate.Find(root)
		if ok && repo.GitDir != repo.CommonDir {
			return s.newWorktree(repo, dir)
		}
	}
	return nil, nil
}

// upFrom yields a directory, and each that holds it.
func upFrom(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// enclosing returns the innermost project that holds a directory and has data already, or nil.
func (s state) enclosing(dir string) (*Place, error) {
	for root := range upFrom(dir) {
		place, err := s.rootedAt(root)
		if place != nil || err != nil {
			return place, err
		}
	}
	return nil, nil
}

// rootedAt returns the project whose root is a directory, or was until it was removed or renamed.
func (s state) rootedAt(dir string) (*Place, error) {
	identity := identityOf(dir)
	place, err := s.lookUp(identity, dir)
	if err != nil {
		return nil, err
	}
	if place != nil && place.Identity == identity {
		// A directory that is mounted twice has not moved.
		if place.Root != dir && identityOf(place.Root) == identity && workspace.RealPath(place.Root) == place.Root {
			return nil, nil
		}
		place.moveTo(dir)
		return place, nil
	}

	place, err = s.atPath(dir)
	if place == nil {
		return nil, err
	}
	place.followRename()
	// Another directory at the project's path takes its place, unless the project lives on elsewhere.
	// A session that was open during a rename still names the old path.
	if place.Root == dir || !exists(dir) {
		return place, nil
	}
	return nil, nil
}

func (p *Place) moveTo(root string) {
	p.moved = p.moved || root != p.Root
	p.Root = root
}

// followRename looks for a project that is not at its path among the directories beside that.
func (p *Place) followRename() {
	if p.Identity == "" || identityOf(p.Root) == p.Identity {
		return
	}
	parent, err := os.Open(filepath.Dir(p.Root))
	if err != nil {
		return
	}
	defer func() { _ = parent.Close() }()
	names, _ := parent.Readdirnames(maxSiblings)
	for _, name := range names {
		sibling := filepath.Join(parent.Name(), name)
		if identityOf(sibling) == p.Identity {
			p.moveTo(sibling)
			return
		}
	}
}

// newWorktree returns the project that holds dir in a linked worktree that has no data yet. It is
// nil unless the same directory of the main checkout is attached, or the worktree lies in a project.
func (s state) newWorktree(repo gitstate.Repo, dir string) (*Place, error) {
	main := workspace.RealPath(repo.MainWorkTree())
	root := repo.WorkTree
	parent, err := s.enclosing(filepath.Join(main, inProject(root, dir)))
	if parent == nil && err == nil {
		parent, err = s.enclosing(root)
	} else if parent != nil {
		// Only a part of the repository may be attached.
		if part := inProject(main, parent.Root); !filepath.IsAbs(part) {
			root = filepath.Join(root, part)
		}
	}
	if parent == nil {
		return nil, err
	}
	child := *parent
	child.Root = root
	child.Data = s.freeData(root)
	child.Parent = cmp.Or(parent.Parent, parent.Data)
	child.Programs = map[string]Attachment{}
	child.Identity = ""
	child.stored = ""
	child.moved = false
	return &child, nil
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
	place, err := Find(root, data)
	switch {
	case err != nil:
		return nil, err
	case place != nil && place.Root == root:
		return place, nil
	case place != nil && data != "":
		return nil, place.errOtherProject()
	case data == "":
		s, err := userState()
		if err != nil {
			return nil, err
		}
		data = s.freeData(root)
	}
	return &Place{Data: data, Root: root, MaxAge: defaultMaxAge, MaxBytes: defaultMaxBytes, Programs: map[string]Attachment{}}, nil
}

// Enclosing returns the attached project that holds a directory, or else [PlaceFor] it.
func Enclosing(dir, data string) (*Place, error) {
	place, err := Find(dir, data)
	if err != nil || place != nil && place.holds(dir) {
		return place, err
	}
	return PlaceFor(dir, data)
}
