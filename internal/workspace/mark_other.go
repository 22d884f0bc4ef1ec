//go:build !linux && !darwin

package workspace

// Mark returns "", since a directory can have no mark here.
func Mark(string) string { return "" }

// LacksMark reports false, since that cannot be known here.
func LacksMark(string, string) bool { return false }
