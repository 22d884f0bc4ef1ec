package workspace

import (
	"errors"
	"os"
	"path"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// exchangeIn replaces the file at a change's path in one step, so that no reader finds
// it absent. The old file ends up where moveAside would put it. It reports false, and
// changes nothing, if the file system cannot do this or the file has just gone.
func (s staging) exchangeIn(c tree.Change) (bool, error) {
	old, _, err := s.nextOld(c)
	if err != nil {
		return false, err
	}
	s.pause()
	// The pending file must keep its name until the change is finished.
	if s.root.Link(s.slot(c).pending(), old) != nil {
		return false, nil
	}
	s.pause()
	if s.exchange(old, c.Path) != nil {
		return false, s.root.Remove(old)
	}
	// Only what has been moved can be examined without a race.
	if err := s.savable(old); err != nil {
		return false, errors.Join(err, s.exchange(old, c.Path), s.forgetExchange(c))
	}
	return true, nil
}

// forgetExchange removes the link that an unfinished exchangeIn left. It would otherwise
// pass for a file that was moved out of the way.
func (s staging) forgetExchange(c tree.Change) error {
	_, last, err := s.nextOld(c)
	if err != nil || last == "" || !s.linked(s.slot(c).pending(), last) {
		return err
	}
	return s.root.Remove(last)
}

// nextOld returns a free name for a file that is moved out of the way, and the last name
// that is in use, if any.
func (s staging) nextOld(c tree.Change) (next, last string, err error) {
	for n := 0; ; n++ {
		last, next = next, s.slot(c).old(n)
		_, err := s.root.Lstat(next)
		if missing(err) {
			return next, last, nil
		}
		if err != nil {
			return "", "", err
		}
	}
}

// exchange swaps what stands at two paths.
func (w *Workspace) exchange(a, b string) error {
	var dirs [2]*os.File
	for i, name := range []string{a, b} {
		dir, _, err := w.open(path.Dir(name))
		if err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
		dirs[i] = dir
	}
	return exchangeAt(int(dirs[0].Fd()), path.Base(a), int(dirs[1].Fd()), path.Base(b))
}
