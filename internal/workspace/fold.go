package workspace

import (
	"errors"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace/merge"
)

// fold walks one path's history forward with two versions: have is what really
// stood there, and want is what would have without the steps being undone. Each
// edit that must survive is carried from one to the other by a three-way merge.
type fold struct {
	name  string
	blobs Blobs
	// made holds the contents that the store may lack: the disk's, and merges. That of a large
	// file is nil.
	made Contents

	origin, have, want tree.Version
	kept               bool
	// conflict says why want is not known.
	conflict string
	// edited says that someone outside the journal has changed the path.
	edited bool
	// tainted holds the versions that stood there with the undone change in them, before a later one.
	tainted []tree.Version
	// unmerged holds the hashes of those edits that could not be carried over.
	unmerged []string
}

// run leaves in want what should replace disk, or else sets conflict.
func (f *fold) run(steps []tree.Step, disk tree.Version) error {
	f.origin = steps[0].Before
	f.have, f.want = f.origin, f.origin
	for _, step := range steps {
		byHand := !same(step.Before, f.have)
		if err := f.carry(step.Before, outsideEdit); err != nil {
			return err
		}
		if f.conflict != "" && byHand && step.Before.IsFile() {
			f.unmerged = append(f.unmerged, step.Before.Hash)
		}
		if !step.Keep {
			f.takeBack(step)
			continue
		}
		f.kept = true
		// A file made again is another file, however alike. Carrying the steps over
		// would hide that, and could delete it for what an earlier run did.
		if step.Before.IsFile() != step.After.IsFile() && f.conflict == "" {
			f.conflict = "a later change " + verb(step.Before, step.After) + " it"
		}
		if err := f.carry(step.After, laterChange); err != nil {
			return err
		}
	}
	if err := f.carry(disk, outsideEdit); err != nil {
		return err
	}
	// Keeping and overwriting would come to the same, so there is nothing to ask.
	if f.conflict != "" && same(disk, f.origin) {
		f.want, f.conflict = disk, ""
	}
	return nil
}

const (
	outsideEdit = "someone"
	laterChange = "a later change"
)

// takeBack passes a step that is undone. If that step has wiped out someone's edit, the edit is
// still wanted, even where the step left the path as it first was.
func (f *fold) takeBack(step tree.Step) {
	f.have = step.After
	f.tainted = nil
	if f.conflict != "" {
		f.arrive(step.After)
	}
}

// arrive notes what stands at the path. Once that is the origin again, whatever
// happened in between has been taken back already.
func (f *fold) arrive(v tree.Version) {
	f.have = v
	if !f.kept && same(v, f.origin) {
		f.want, f.conflict = f.origin, ""
	}
}

// carry applies to want the edit that took the path from have to next.
func (f *fold) carry(next tree.Version, who string) error {
	if same(next, f.have) {
		f.have = next
		return nil
	}
	defer f.arrive(next)
	f.edited = f.edited || who == outsideEdit
	if !same(f.want, f.have) {
		f.tainted = append(f.tainted, f.have)
	}
	switch {
	case f.conflict != "", !f.kept && same(next, f.origin):
		return nil
	case f.kept && same(f.want, f.have) && slices.Contains(f.tainted, next):
		// It may be meant, or only have come with a stash or a branch.
		f.conflict = "the change was taken out, and " + who + " has brought it back"
		return nil
	case same(f.want, f.have), same(f.want, next):
		f.want = next
		return nil
	case !f.have.IsFile() || !f.want.IsFile() || !next.IsFile(), f.have.Link || f.want.Link || next.Link:
		f.conflict = who + " " + verb(f.have, next) + " it since"
		return nil
	}
	if next.Mode != f.have.Mode {
		f.want.Mode = next.Mode
	}
	switch {
	case next.Hash == f.have.Hash, next.Hash == f.want.Hash:
		return nil
	case f.want.Hash == f.have.Hash:
		f.want.Hash = next.Hash
		f.want.Hard = next.Hard
		return nil
	}
	return f.mergeText(next, who)
}

func (f *fold) mergeText(next tree.Version, who string) error {
	var sides [3][]byte
	for i, v := range []tree.Version{f.have, f.want, next} {
		var err error
		sides[i], err = f.content(v)
		if cannotBeHeld(err) {
			f.conflict = who + " changed it since, and it cannot be merged"
			return nil
		}
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(sides[:], func(side []byte) bool { return !merge.IsText(side) }) {
		f.conflict = who + " changed it since, and it is not text"
		return nil
	}
	switch merged, ok := merge.Text(sides[0], sides[1], sides[2]); {
	case !ok:
		f.conflict = who + " changed the same lines since"
	case len(merged) > MaxFileSize:
		f.conflict = who + " changed it since, and the merge is too large to save"
	default:
		f.want.Hash = tree.Hash(merged)
		f.made[f.want.Hash] = merged
	}
	return nil
}

// errNotHeld is for the content of a file that is known by its hard link, or is large.
var errNotHeld = fault.New(fault.TooLarge, "the file is not held in memory")

func cannotBeHeld(err error) bool { return fault.Is(err, fault.TooLarge) || errors.Is(err, ErrLost) }

// content returns nil for what is not a file.
func (f *fold) content(v tree.Version) ([]byte, error) {
	content, made := f.made[v.Hash]
	switch {
	case v.Hard, made && content == nil:
		return nil, errNotHeld
	case made || !v.IsFile():
		return content, nil
	}
	return f.blobs.load(f.name, v.Hash)
}

// same ignores the modes of directories, which are not worth a conflict.
func same(a, b tree.Version) bool { return a == b || a.Dir && b.Dir }

func verb(before, after tree.Version) string {
	switch {
	case after.Absent():
		return "deleted"
	case before.Absent():
		return "created"
	case before.Dir != after.Dir, before.Link != after.Link:
		return "replaced"
	}
	return "changed"
}
