package cli

import "testing"

func TestWhichBuildsMatch(t *testing.T) {
	for _, test := range []struct {
		small, host string
		want        bool
	}{
		{"v1.2.0", "v1.2.0", true},
		{"v1.2.0", "v1.2.0 aaaa", true},
		{"v1.2.0", "v1.3.0", false},
		{"v1.2.0", "(devel)", false},
		{"(devel)", "(devel)", true},
		{"(devel) aaaa", "(devel)", true},
		{"(devel) aaaa", "(devel) aaaa", true},
		{"(devel) aaaa", "(devel) bbbb", false},
	} {
		if got := parseBuild(test.host).matches(parseBuild(test.small)); got != test.want {
			t.Errorf("%q matches %q: %t", test.host, test.small, got)
		}
	}
}
