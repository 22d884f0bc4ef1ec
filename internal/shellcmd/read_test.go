package shellcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// settingIn makes a home with a project in it. Nothing here is ever run.
func settingIn(t testing.TB) (home string, where Setting) {
	home = t.TempDir()
	for _, name := range []string{"p/src/a.txt", "p/src/b.txt", "p/.git/HEAD", "notes/x.md", "notes/y z.md"} {
		check.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o750))
		check.OK(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	env := func(name string) (string, bool) { return home, name == "HOME" || name == "USERPROFILE" }
	return home, Setting{Dir: filepath.Join(home, "p"), Env: env}
}

func TestTargets(t *testing.T) {
	home, where := settingIn(t)
	for command, want := range map[string]string{
		`rm -rf ~/notes`:        "remove ~/notes",
		`rm ~/notes`:            "",
		`rm -f -- ~/notes/*.md`: "remove ~/notes/x.md, remove ~/notes/y z.md",
		`rm -r ~/notes/{a,b}`:   "remove ~/notes/a, remove ~/notes/b",
		`rm -r '~/notes'`:       "remove ~/p/~/notes",
		`cd .. && sudo -u root env A=1 /bin/rm -R notes`:   "remove ~/notes",
		`(cd ~); rm -r notes`:                              "remove ~/p/notes",
		`cd gone; rm -r src`:                               "remove ~/p/src",
		`cd gone && rm -r src`:                             "",
		`cd gone || exit; rm -r src`:                       "",
		`cd src || cd ~; rm -r a.txt`:                      "remove ~/p/src/a.txt",
		`mkdir n && cd n && rm -r x`:                       "add ~/p/n, remove ~/p/n/x",
		`bash -lc 'cd ~ && rm -rf "$1"' sh notes`:          "remove ~/notes",
		"sh <<END\nrm -r ~/notes\nEND":                     "remove ~/notes",
		`eval "rm -r '$HOME/notes'"`:                       "remove ~/notes",
		`echo $(rm -r ~/notes)`:                            "remove ~/notes",
		`D=~/notes; f() { rm -r "$1"; }; f "$D"`:           "remove ~/notes",
		`HOME=/nowhere true; rm -rf "$HOME"`:               "remove ~",
		`HOME=/nowhere rm -rf "$HOME"`:                     "remove ~",
		`trap 'rm -rf ~/notes' EXIT`:                       "remove ~/notes",
		`for d in a b; do rm -r ~/$d; done`:                "remove ~/a, remove ~/b",
		`rm -rf ${OUT:-build}`:                             "remove ~/p/build",
		`rm -rf ~/notes/old-$DAY`:                          "remove ~/notes/ old-*",
		`rm -rf "$OUT"`:                                    "unknown rm",
		`rm -rf $OUT/cache`:                                "unknown rm",
		`rm -rf src/$A/../..`:                              "unknown rm",
		`cd "$THERE" && rm -rf cache`:                      "unknown rm",
		`cat list | xargs rm -r`:                           "unknown rm",
		`mv "$(newest)" .`:                                 "remove ~/p/ *, unknown mv",
		`rm "$FILE"`:                                       "",
		`find ~/notes -name '*.md' -delete`:                "remove ~/notes/ **.md",
		`find ~/notes -exec rm {} \;`:                      "remove ~/notes/ *",
		`find ~/notes | head | xargs -I{} rm -r {}`:        "remove ~/notes/ *",
		`find ~/notes | while read f; do rm -r "$f"; done`: "remove ~/notes/ *",
		`mv src ~/notes`:                                   "remove ~/notes/src, remove ~/p/src",
		`cp src/a.txt ~/notes/x.md`:                        "overwrite ~/notes/x.md",
		`cp -t ~/notes src/a.txt`:                          "overwrite ~/notes/a.txt",
		`ln -sfn src ~/notes`:                              "remove ~/notes",
		`rsync -a --delete src/ ~/notes`:                   "remove ~/notes",
		`echo >~/a 2>>~/b | tee ~/c`:                       "overwrite ~/a, add ~/b, overwrite ~/c",
		`sed -i -e s/a/b/ ~/a; sed s/a/b/ ~/b`:             "remove ~/a",
		`dd if=a of=$HOME/b; truncate -s 0 ~/c`:            "overwrite ~/b, overwrite ~/c",
		`cd src && git reset --hard`:                       "checkout ~/p",
		`git worktree remove --force ../notes`:             "remove ~/notes",
		`git -C ~/notes clean -fdx`:                        "remove ~/notes/ *",
		`ssh box 'rm -rf ~/notes'`:                         "",
		`cmd //c rd //s //q ../notes`:                      "remove ~/notes",
		`pwsh -NoProfile -Command 'ri -r ~\notes'`:         "remove ~/notes",
		`docker exec box rm -rf ~/notes`:                   "",
	} {
		if got := describe(check.Must(Read(command, where))(t), home); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func describe(reading Reading, home string) string {
	var parts []string
	for _, target := range reading.Targets {
		harm := []string{Add: "add", Remove: "remove", Overwrite: "overwrite", Checkout: "checkout"}[target.Harm]
		path := filepath.ToSlash(strings.Replace(target.Path, home, "~", 1))
		parts = append(parts, strings.TrimSpace(fmt.Sprint(harm, " ", path, " ", target.Named)))
	}
	for _, program := range reading.Unknown {
		parts = append(parts, "unknown "+program)
	}
	return strings.Join(parts, ", ")
}

func TestOnlyPlainChangesToFilesAreNotOpaque(t *testing.T) {
	_, where := settingIn(t)
	for command, opaque := range map[string]bool{
		"rm -r src && git clean -fdx": false,
		"cat src/a.txt > b":           false,
		"./clean.sh":                  true,
		"git push":                    true,
		`rm "$FILE"`:                  true,
		"find . -exec fix {} +":       true,
	} {
		if got := check.Must(Read(command, where))(t).Opaque; got != opaque {
			t.Errorf("%s: opaque is %t", command, got)
		}
	}
}

func TestWhatCannotBeFollowedIsAnError(t *testing.T) {
	_, where := settingIn(t)
	for _, command := range []string{"if (", "f() { f; f; }; f", `A='eval "$A"'; eval "$A"`, strings.Repeat("x", maxCommand+1)} {
		if reading, err := Read(command, where); err == nil || !reading.Opaque {
			t.Errorf("%.40s was read: %+v", command, reading)
		}
	}
}

func FuzzRead(f *testing.F) {
	_, where := settingIn(f)
	for _, seed := range []string{
		`cd src && sudo rm -rf "${A:-b}"/{1..3} *.txt`, "for f in $(find . -name x); do mv $f ${f%x}y; done", "sh <<E\ncp -t a b\nE",
		`f() { xargs -I{} env -C {} git clean -f; }; ls | f`, `ssh a 'bash -c "echo $((1/0)) > ~x"'`, `while read a; do tee $a; done < <(echo "$@")`,
		`$d = "$env:HOME\a"; gci $d -Filter *.md | % { ri $_.FullName -r } 2>$null`, `cmd /c "move a %TEMP% & rd /s b > c"`,
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, command string, powerShell bool) {
		where := where
		where.PowerShell = powerShell
		reading, _ := Read(command, where)
		for _, target := range reading.Targets {
			if !filepath.IsAbs(target.Path) || !isKnown(target.Path) {
				t.Errorf("%q has the target %q", command, target.Path)
			}
		}
	})
}
