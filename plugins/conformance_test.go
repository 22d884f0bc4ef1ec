package plugins_test

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testwasm"
)

var languages = []struct {
	name        string
	conformance func(testing.TB) string
}{{"go", testwasm.Conformance}}
