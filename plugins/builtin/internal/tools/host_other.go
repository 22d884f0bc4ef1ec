//go:build !wasip1

package main

// The tools run only in the sandbox. These let the package be built and checked elsewhere.

const needsHost = "the file tools need the host"

func relativePath(string) (string, bool)     { panic(needsHost) }
func listOnHost(string) (string, bool)       { panic(needsHost) }
func searchOnHost(string) (string, bool)     { panic(needsHost) }
func isExecutable(string) bool               { panic(needsHost) }
func setExecutable(string, bool)             { panic(needsHost) }
func makeSymlink(_, _ string)                { panic(needsHost) }
func decodeNamed(_, _ string) (string, bool) { panic(needsHost) }
func encodeNamed(_, _ string) (string, bool) { panic(needsHost) }
