package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// sandboxHome is where a command's private directory appears.
const sandboxHome = "/run/home"

// system is what every command may read, as far as it exists. The rest of /etc is left out,
// since it holds credentials.
var system = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32
	/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/passwd /etc/group /etc/nsswitch.conf
	/etc/hosts /etc/resolv.conf /etc/protocols /etc/services /etc/localtime /etc/os-release /etc/mime.types /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /etc/crypto-policies`)

var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// mount is bubblewrap's arguments for one path, which is the last of them.
type mount []string

func (m mount) path() string { return m[len(m)-1] }

// bubblewrap returns the command line that comes before the program's. Empty names an empty
// file, which takes the place of the hidden ones.
func (c Command) bubblewrap(empty string) []string {
	argv := []string{"bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1", "--chdir", c.Dir}
	if c.Spec.Network {
		argv = append(argv, "--share-net")
	}
	mounts := []mount{{"--proc", "/proc"}, {"--dev", "/dev"}, {"--tmpfs", "/tmp"}}
	var hidden []string
	mounts = append(mounts, c.gitMounts()...)
	for _, path := range slices.Concat(system, javaSettings(), c.Spec.Read) {
		target := realPath(path)
		// The workspace's own rules hold for what is in it.
		if target == "" || within(target, c.Dir) && within(path, c.Dir) {
			continue
		}
		mounts = append(mounts, mount{"--ro-bind-try", path, path})
		// A path that is a symlink shows what lies under its target.
		for _, private := range []string{realPath(c.DataDir), c.Dir} {
			rest, err := filepath.Rel(target, private)
			if err == nil && filepath.IsLocal(rest) && filepath.Join(path, rest) != c.Dir {
				hidden = append(hidden, filepath.Join(path, rest))
			}
		}
	}
	mounts = append(mounts, mount{"--bind", c.Home, sandboxHome}, mount{"--bind", c.Dir, c.Dir})
	for _, guard := range c.Guards {
		switch path := filepath.Join(c.Dir, guard.Path); {
		case guard.Kind == workspace.Pinned:
			mounts = append(mounts, mount{"--bind", path, path})
		case guard.Kind == workspace.ReadOnly:
			mounts = append(mounts, mount{"--ro-bind", path, path})
		case guard.Dir:
			hidden = append(hidden, path)
		default:
			mounts = append(mounts, mount{"--ro-bind", empty, path})
		}
	}
	hidden = slices.Compact(slices.Sorted(slices.Values(hidden)))
	for _, path := range hidden {
		mounts = append(mounts, mount{"--tmpfs", path})
	}
	// A mount covers those that were made under it before.
	slices.SortStableFunc(mounts, func(a, b mount) int { return cmp.Compare(len(a.path()), len(b.path())) })
	argv = append(argv, slices.Concat(mounts...)...)
	for _, path := range append(hidden, "/") {
		argv = append(argv, "--remount-ro", path)
	}
	return append(argv, "--")
}

// searchPath returns the directories of the host's PATH that a command can see, and then the
// usual ones, with the bin of each path that the manifest adds.
func (c Command) searchPath() string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		holds := func(root string) bool { return within(dir, root) }
		if filepath.IsAbs(dir) && (c.Spec.Sandbox == manifest.NoSandbox || slices.ContainsFunc(slices.Concat(system, c.Spec.Read), holds)) {
			dirs = append(dirs, dir)
		}
	}
	var added []string
	for _, path := range c.Spec.Read {
		added = append(added, filepath.Join(path, "bin"))
	}
	for _, dir := range slices.Concat(added, systemPath) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

func within(path, dir string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

// realPath resolves symlinks, and returns nothing for a path that does not exist.
func realPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if path == "" || err != nil {
		return ""
	}
	resolved, _ = filepath.Abs(resolved)
	return resolved
}
