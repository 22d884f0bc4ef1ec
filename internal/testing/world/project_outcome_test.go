package world

import (
	"encoding/json"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// outcome holds one operation on a project against the model.
type outcome struct {
	t   *rapid.T
	req wire.Request
	intent
	verdicts map[string]verdict

	plan    journal.Plan
	refusal error
	before  state
	after   state
	// overtaken is a file that a person wrote after the commit, and before it was placed.
	overtaken string
}

// action returns what the plan says of a file, or "".
func (o outcome) action(path string) string {
	i := slices.IndexFunc(o.plan.Files, func(f journal.FileAction) bool { return f.Path == path })
	if i < 0 {
		return ""
	}
	return o.plan.Files[i].Action
}

func (o outcome) gitHas(actions ...string) bool {
	return slices.ContainsFunc(o.plan.Git, func(a journal.GitAction) bool { return slices.Contains(actions, a.Action) })
}

// checkPlan checks that the plan is about the right turn, and has a reason for all that it will not do.
func (o outcome) checkPlan() {
	t := o.t
	check.Lacks(t, string(check.Must(json.Marshal(o.plan))(t)), secretMark)
	if o.refusal != nil && fault.Transient(o.refusal) {
		t.Fatalf("the plan failed: %v", o.refusal)
	}
	if o.unknown {
		return
	}
	if o.turn != 0 {
		check.Equal(t, turnsOf(o.plan.Undone), []int{o.turn})
		check.Equal(t, turnsOf(o.plan.Passed), o.passed)
	}
	for _, file := range o.plan.Files {
		v, concerned := o.verdicts[file.Path]
		if !concerned || v.claim == theirs && (file.Action == "conflict" || file.Action == "stay") {
			t.Fatalf("the plan has %+v, and the model %+v", file, o.verdicts)
		}
	}
	// A turn that is kept, or a person, may have staged a file that goes back.
	_, concernsGit := o.verdicts[gitPath]
	onlyStaged := !concernsGit && !slices.ContainsFunc(o.plan.Git, func(a journal.GitAction) bool { return a.Kind != "index" || a.Action != "stay" })
	if o.gitHas("conflict", "stay") && o.verdicts[gitPath].claim == theirs && !onlyStaged {
		t.Fatalf("nobody else has used git, and the plan has %+v", o.plan.Git)
	}
	if o.refusal == nil || fault.Is(o.refusal, fault.FileConflict) && o.req.Conflicts == "" && o.plan.Totals.Conflicts > 0 {
		return
	}
	for path, v := range o.verdicts {
		if isFile(path) && v.claim == theirs && v.want != o.before[path] {
			t.Fatalf("%s should go back to %q, but: %v", path, v.want, o.refusal)
		}
	}
}

// checkWorld checks the disk after an operation that was applied.
func (o outcome) checkWorld() {
	for _, path := range append(slices.Clone(paths), differing(o.before, o.after)...) {
		switch {
		case path == o.overtaken:
			check.Equal(o.t, o.after[path], o.before[path])
		case isFile(path):
			o.checkForetold(path)
			o.checkFile(path)
		}
	}
	o.checkGit()
}

func (o outcome) checkForetold(path string) {
	changed := o.after[path] != o.before[path]
	var foretold bool
	switch o.action(path) {
	case "restore", "merge":
		foretold = changed && o.after[path] != absent
	case "delete":
		foretold = changed && o.after[path] == absent
	case "conflict":
		foretold = !changed || o.req.Conflicts == "overwrite"
	default:
		foretold = !changed
	}
	if !foretold {
		o.t.Fatalf("%s went from %q to %q, and the plan had %+v", path, o.before[path], o.after[path], o.plan.Files)
	}
}

func (o outcome) checkFile(path string) {
	if o.unknown {
		return
	}
	v, concerned := o.verdicts[path]
	overwrites := o.req.Conflicts == "overwrite"
	named := o.action(path) == "conflict" || o.action(path) == "stay"
	var right bool
	switch got := o.after[path]; {
	case !concerned:
		right = got == o.before[path]
	case o.action(path) == "merge" && strings.Contains(o.before[path]+got, "======="):
		// Only a file with git's conflict markers has lines enough to merge.
		right = true
	case got == v.first && (overwrites && named || v.tangled && v.claim != foreign):
		right = true
	case got == o.before[path]:
		right = got == v.want || v.claim != theirs && (v.cancelled || (v.tangled && v.byHand || v.superseded) && !named || named && !overwrites)
	case got == v.want:
		right = v.claim != foreign || overwrites || o.wasPicked(path)
	}
	if !right {
		o.t.Fatalf("%s went from %q to %q; the model has %+v, and the plan %+v", path, o.before[path], o.after[path], v, o.plan.Files)
	}
}

// wasPicked reports whether the operator has named a file that no call did, and so says whose it is.
func (o outcome) wasPicked(path string) bool {
	unnamed := slices.ContainsFunc(o.plan.Files, func(f journal.FileAction) bool { return f.Path == path && f.Unnamed })
	return unnamed && slices.Contains(o.req.Paths, path)
}

// checkGit takes git's state as one value. Where others have used git since, a part may go back.
func (o outcome) checkGit() {
	before := o.before[gitPath]
	after := o.after[gitPath]
	if (after != before) != o.gitHas("restore") {
		o.t.Fatalf("git went from\n%sto\n%sand the plan had %+v", before, after, o.plan.Git)
	}
	switch v, concerned := o.verdicts[gitPath]; {
	case o.unknown:
	case !concerned:
		check.Equal(o.t, after, before)
	case v.claim == theirs:
		check.Equal(o.t, after, v.want)
	}
}
