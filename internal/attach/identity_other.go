//go:build !linux && !darwin && !windows

package attach

// identityOf has nothing to go by here, so a project is known only by its path.
func identityOf(string) string { return "" }
