package main

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/testscript"
)

func init() { commands["released"] = plain(released) }

// released COMMIT unpacks what a release stored, at $RELEASED. A journal holds its project's
// path, so that is the path at which testdata/released/make.sh made it.
func released(ts *testscript.TestScript, args []string) {
	dir := "/tmp/unstitch-released-" + args[0]
	// Another checkout may be running this test.
	lock := flock.New(dir + ".lock")
	ts.Check(lock.Lock())
	ts.Defer(func() {
		_ = killHosts(dir)
		_ = os.RemoveAll(dir)
		_ = lock.Close()
	})
	ts.Check(os.RemoveAll(dir))
	ts.Check(os.Mkdir(dir, 0o700))
	archive := filepath.Join(ts.Getenv("REPO"), "cmd", "unstitch", "testdata", "released", args[0]+".tar.gz")
	ts.Check(ts.Exec("tar", "-xzpf", archive, "--no-same-owner", "-C", dir))
	ts.Setenv("RELEASED", dir)
}
