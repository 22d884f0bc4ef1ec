package attach

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/undo/turn"
)

// A session's home is the project in which it began. It can also visit others: it enters a
// worktree, or it began outside any project. A call ends where it began, and a turn ends wherever
// it has been, even if the session has changed its directory meanwhile.

// route returns the projects to which an event is reported.
func (h hook) route(e event) ([]*Place, error) {
	home, err := h.home(e)
	if err != nil {
		return nil, err
	}
	s, noState := userState()
	if noState != nil {
		return h.acting(home), nil
	}
	// Each file in here names the root that one call or prompt went to.
	visits := s.path(visitsDir, h.Name+"/"+e.Session)
	visit := filepath.Join(visits, e.callKey())

	switch moment := h.moment(e); {
	case moment == turn.Prompted || moment == turn.CallBegan:
		away, err := h.visited(e, home)
		if away == nil {
			return h.acting(home), err
		}
		places := h.acting(away)
		if len(places) == 0 {
			return nil, nil
		}
		return places, writeJSON(visit, away.Root)
	case moment == turn.CallEnded:
		var root string
		if readJSON(visit, &root) {
			away, err := h.find(root)
			return h.acting(away), err
		}
	case moment != 0 && e.Subagent == "" && exists(visits):
		places := h.acting(append(h.allVisited(visits, home), home)...)
		if len(places) > 0 && !e.hasSubagents() {
			err = os.RemoveAll(visits)
		}
		return places, err
	}
	return h.acting(home), nil
}

// home returns the project in which an event's session began, or nil.
func (h hook) home(e event) (*Place, error) {
	began := cmp.Or(os.Getenv(h.projectVariable), e.Dir)
	if began != "" {
		place, err := h.find(began)
		if place != nil || err != nil || exists(began) {
			return place, err
		}
	}
	// A process's own directory follows a move.
	dir, gone := os.Getwd()
	if gone != nil {
		return nil, nil
	}
	if h.data != "" && began == "" {
		return Find(dir, h.data)
	}
	return h.find(dir)
}

// find returns the project that holds a directory, or nil. A copy of a project has its hooks too,
// and must not record into the data directory that they name.
func (h hook) find(dir string) (*Place, error) {
	if h.data != "" {
		place, err := Find(dir, h.data)
		if err != nil || place != nil && place.holds(dir) {
			return place, err
		}
	}
	return Find(dir, "")
}

// visited returns the project that a prompt or a call is about, if that is not the session's home.
func (h hook) visited(e event, home *Place) (*Place, error) {
	dirs := []string{e.Dir}
	if file := h.input(e).File; slices.Contains(h.editors, e.Tool) && filepath.IsAbs(file) && len(file) <= maxName {
		dirs = []string{filepath.Dir(file), e.Dir}
	}
	var failures error
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }) {
		place, err := h.find(dir)
		failures = errors.Join(failures, err)
		switch {
		case place == nil:
		case home != nil && place.Root == home.Root:
			return nil, nil
		case home == nil || place.Parent != "" || sameFile(home.Parent, place.Data):
			return place, nil
		}
	}
	return nil, failures
}

// allVisited returns the projects other than its home in which a session's turn has been.
func (h hook) allVisited(visits string, home *Place) (places []*Place) {
	seen := map[string]bool{}
	if home != nil {
		seen[home.Root] = true
	}
	files, _ := os.ReadDir(visits)
	for _, file := range files {
		var root string
		if readJSON(filepath.Join(visits, file.Name()), &root) && !seen[root] {
			seen[root] = true
			// A project that cannot be read has said so at the call.
			place, _ := h.find(root)
			places = append(places, place)
		}
	}
	return places
}

// acting returns those of some projects in which this hook is the one to journal events.
func (h hook) acting(places ...*Place) []*Place {
	return slices.DeleteFunc(places, func(place *Place) bool { return place == nil || !h.actsIn(place) })
}

func (h hook) actsIn(place *Place) bool {
	a, listed := place.attachment(h.Name)
	switch {
	case !listed:
		return !h.user && place.OwnHooks
	case !a.Detached.IsZero():
		return false
	case h.user:
		return true
	}
	// A checkout or a stash can bring back a project's own hooks, which then fire beside the user's.
	return len(a.Settings) == 0 || len(h.ownHooks(place)) == 0
}
