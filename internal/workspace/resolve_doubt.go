package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// weigh holds the verdicts against what is known of whose the changes were. Undo destroys nothing
// of which it may hold the last trace, and leaves what it cannot tell to be the turns' own.
func (w *Workspace) weigh(verdicts []*verdict, opts Options) {
	restored, back := map[string]bool{}, map[string]bool{}
	// An undone step may have moved someone's edit from a path to which it does not come back.
	editOf := map[string]string{}
	for _, v := range verdicts {
		if v.conflict == "" && v.want.IsFile() {
			restored[v.want.Hash] = true
			back[v.name] = true
		}
		for _, hash := range v.unmerged {
			editOf[hash] = v.name
		}
	}
	for _, v := range verdicts {
		if _, inStore := tree.StoreOf(v.name); inStore || v.stuck || v.want == v.disk || !v.disk.IsFile() {
			continue
		}
		if back[sqlitefile.Owner(v.name)] {
			// The database comes back with all that this log held, and the log would damage it.
			continue
		}
		lastTrace := w.lastTrace(v)
		if from := editOf[v.disk.Hash]; from != "" && from != v.name && v.disk.Hash != emptyHash {
			lastTrace = fmt.Sprintf("it holds someone's edit of %s, which would not come back there", printable.Path(from))
		}
		switch doubt := w.doubt(v); {
		case doubt != "" && !opts.Picked && opts.Conflicts != overwrite:
			v.conflict = doubt
			v.stays = true
		case lastTrace != "" && v.conflict == "" && !restored[v.disk.Hash]:
			v.conflict = lastTrace
		case doubt != "" && opts.Picked:
			v.conflict = ""
		}
	}
}

// doubt says why a file's change may not be the undone turns' at all, or returns "".
func (w *Workspace) doubt(v *verdict) string {
	origin := v.history.Origin
	switch {
	case !origin.Unnamed || v.wasDestroyed() || w.policy.hides(v.name) || isDatabase(v.name):
		return ""
	case v.edited && !v.kept && (v.conflict != "" || v.history.Private):
		return "no call named it, and it also changed while none ran"
	case origin.Unended:
		return "no call named it, and it may have changed after the call had ended"
	}
	return ""
}

var emptyHash = tree.Hash(nil)

// wasDestroyed reports whether an undone step deleted or emptied the file.
func (v *verdict) wasDestroyed() bool {
	return slices.ContainsFunc(v.history.Steps, func(s tree.Step) bool {
		return !s.Keep && s.Before.IsFile() && (!s.After.IsFile() || s.After.Hash == emptyHash)
	})
}

func isDatabase(name string) bool {
	name = strings.ToLower(cmp.Or(sqlitefile.Owner(name), name))
	return slices.Contains([]string{".db", ".sqlite", ".sqlite3", ".db3", ".duckdb", ".mdb", ".rdb"}, path.Ext(name))
}

// lastTrace says what would be lost with the file that is on disk, or returns "".
func (w *Workspace) lastTrace(v *verdict) string {
	origin := v.history.Origin
	if origin.Arrived {
		return "it was moved here from where nothing is saved, so this may be its only copy"
	}
	if v.want.IsFile() {
		return ""
	}
	for _, name := range origin.Unsaved {
		if _, err := os.Lstat(w.Abs(name)); missing(err) {
			return fmt.Sprintf("it may be the last trace of %s, which is gone and was not saved", printable.Path(filepath.Base(name)))
		}
	}
	return ""
}

// keepStoresWhole drops all changes to a store if any of them cannot be made, since a part of a
// store is worse than either whole. It reports whether it dropped any.
func (o outcome) keepStoresWhole(verdicts []*verdict) bool {
	broken, restored := map[string]bool{}, map[string]bool{}
	for _, v := range verdicts {
		store, inStore := tree.StoreOf(v.name)
		if _, changes := o.versions[v.name]; inStore && !changes && (v.conflict != "" || v.name == store) {
			broken[store] = true
		}
		restored[store] = restored[store] || inStore && v.want.IsFile()
	}
	for _, v := range verdicts {
		store, _ := tree.StoreOf(v.name)
		if !broken[store] {
			continue
		}
		delete(o.versions, v.name)
		v.conflict = "the repository has been worked in since"
		// One that the turns made can stay. One that they removed is what the undo is for.
		v.stays = !restored[store]
	}
	return len(broken) > 0
}
