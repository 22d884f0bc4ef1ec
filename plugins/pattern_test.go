package plugins

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/guest"
)

func TestPatterns(t *testing.T) {
	slow := strings.Repeat("a", 60) + "!"
	for _, c := range []struct{ rule, value, want string }{
		{`"pattern":"^(?!\\.)(?=.*\\d)\\w+$"`, "a1", ""},
		{`"pattern":"^(?!\\.)(?=.*\\d)\\w+$"`, "ab", "does not match"},
		{`"pattern":"^[\\u4e00-\\u9fa5]+$"`, "中文", ""},
		{`"pattern":"^\\u{1F600}$"`, "😀", ""},
		{`"pattern":"^(?P<go>[[:alpha:]]+)\\z"`, "abc", ""},
		{`"pattern":"^(?!-)[\\p{L}\\-_]+$"`, "é-中", ""},
		{`"pattern":"^(?<x>\\w)\\k<x>(?<!b)\\/[^]$"`, "aa/\n", ""},
		{`"pattern":"^(?=.)\\d$"`, "٣", "does not match"},
		{`"pattern":"^(?=.)a$"`, "a\n", "does not match"},
		{`"pattern":"^[\\uD83C-\\uDBFF\\uDC00-\\uDFFFa]+$"`, "a", ""},
		{`"pattern":"^\\uD83D\\uDE00[\\uD83D\\uDE00-\\uD83D\\uDE4F]$"`, "😀🙏", ""},
		{`"pattern":"^\\p{Script=Greek}\\P{Letter}\\p{gc=Lu}$"`, "α1A", ""},
		{`"pattern":"^\\p{Script=Greek}$"`, "a", "does not match"},
		{`"pattern":"^(?!x)[a-z-[]+-[0-9]\\\\p{2}$"`, `a[-1\pp`, ""},
		{`"pattern":"^(a+)+$"`, slow, "does not match"},
		{`"not":{"pattern":"^(?=a)(a+)+$"}`, slow, "took over 1s"},
		{`"pattern":"(?="`, "", "not usable"},
	} {
		tool := guest.Tool{Name: "t", InputSchema: fmt.Appendf(nil, `{"properties":{"v":{%s}}}`, c.rule)}
		err := new(Runtime).CheckArgs(tool, fmt.Appendf(nil, `{"v":%q}`, c.value))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s on %q: got %v, want %q", c.rule, c.value, err, c.want)
		}
	}
}
