package workspace

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasys "github.com/tetratelabs/wazero/sys"
	"golang.org/x/text/unicode/norm"
)

// spellings holds a directory's names that are not ASCII, by their composed form. Unicode
// can write "é" as one character or as two, and nobody can see which a name has.
type spellings map[string][]string

// add does nothing for a directory whose spellings have not been read.
func (s spellings) add(name string) {
	if s == nil || isASCII(name) {
		return
	}
	composed := norm.NFC.String(name)
	if !slices.Contains(s[composed], name) {
		s[composed] = append(s[composed], name)
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// respell finds what a missing path is another spelling of. It returns the path itself
// with ENOENT if there is nothing, and EINVAL if there are several.
func (o *Overlay) respell(name string) (string, wasys.Stat_t, sys.Errno) {
	dir := path.Dir(name)
	if o.spellings[dir] == nil {
		// A directory that cannot be listed may still be written to.
		names, _ := o.w.list(dir)
		o.spellings[dir] = spellings{}
		for _, known := range slices.Concat(names, o.touchedIn[dir]) {
			o.spellings[dir].add(known)
		}
	}
	found, foundStat, result := name, wasys.Stat_t{}, sys.ENOENT
	for _, spelling := range o.spellings[dir][norm.NFC.String(path.Base(name))] {
		other := path.Join(dir, spelling)
		stat, errno := o.lstat(other)
		if errno != 0 {
			continue
		}
		if result == 0 {
			return name, wasys.Stat_t{}, sys.EINVAL
		}
		found, foundStat, result = other, stat, 0
	}
	return found, foundStat, result
}
