// Package faultsuite holds the tests that kill, freeze and starve the real binaries,
// and then check the promises. They run on Linux.
package faultsuite
