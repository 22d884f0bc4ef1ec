package attach

import (
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"
)

// original says how a settings file was before it got hooks, where taking them out does not tell:
// it may have been missing or empty, or have had an empty list or a trailing comma. It is no copy,
// since settings can hold keys.
type original struct {
	// Bare is the hash of the file with the hooks taken out, and Edits make the original from that.
	Bare  string       `json:"bare"`
	Edits []udiff.Edit `json:"edits,omitempty"`
	// NoFile and NoDir say that the file, and its directory, were made for the hooks.
	NoFile bool `json:"no_file,omitempty"`
	NoDir  bool `json:"no_dir,omitempty"`
}

// noteOriginal is called before an edit that adds hooks to a file that has none.
func (s state) noteOriginal(p Program, edit Edit) error {
	if p.plugin != nil {
		return nil
	}
	earlier, err := withoutHooks(edit.Path, edit.before, p.isHook)
	if err != nil || earlier.Changes() {
		return err
	}
	bare, err := withoutHooks(edit.Path, edit.after, p.isHook)
	if err != nil {
		return err
	}
	return writeJSON(s.path(originalsDir, edit.Path), original{
		Bare:   shortHash(string(bare.after)),
		Edits:  udiff.Bytes(bare.after, edit.before),
		NoFile: edit.before == nil,
		NoDir:  !exists(filepath.Dir(edit.Path)),
	})
}

// restoration returns the edit that takes the hooks out of a user's settings. If nothing else has
// changed there, it gives back the very bytes from before.
func (s state) restoration(p Program, path string) (Edit, error) {
	if p.plugin != nil {
		edit, _, err := p.pluginAt(path, "")
		return edit, err
	}
	edit, err := removalFrom(path, p.isHook)
	var was original
	if err != nil || !edit.Changes() || !readJSON(s.path(originalsDir, edit.Path), &was) || was.Bare != shortHash(string(edit.after)) {
		return edit, err
	}
	if was.NoFile {
		edit.after = nil
		edit.keepDir = !was.NoDir
		return edit, nil
	}
	restored, err := udiff.Apply(string(edit.after), was.Edits)
	edit.after = append([]byte{}, restored...)
	return edit, err
}

// ownHooks returns the edits that take the program's hooks out of a project's own settings, and
// out of its parent's. Settings that cannot be read run no hooks.
func (p Program) ownHooks(place *Place) (edits []Edit) {
	user, _ := p.SettingsFile()
	for _, project := range []*Place{place, place.parent()} {
		if project == nil || p.ownSettings == "" {
			continue
		}
		path := filepath.Join(project.Root, p.ownSettings)
		edit, err := removalFrom(path, p.isOwnHook)
		if err != nil || !edit.Changes() || sameFile(path, user) {
			continue
		}
		edits = append(edits, edit.removingIfEmpty(path))
	}
	return edits
}
