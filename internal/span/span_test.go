package span

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func fromBits(bits uint64) Set {
	var ranges []Range
	for n := int64(63); n >= 0; n-- {
		if bits>>n&1 == 1 {
			ranges = append(ranges, Range{n, n})
		}
	}
	return Merge(ranges)
}

func TestSetsAgreeWithBitmaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x, y := random.Uint64()|random.Uint64(), random.Uint64()&random.Uint64()
		a, b := fromBits(x), fromBits(y)
		for name, c := range map[string]struct {
			got  Set
			want uint64
		}{"union": {a.Union(b), x | y}, "minus": {a.Minus(b), x &^ y}, "reverse": {b.Minus(a), y &^ x}, "intersect": {a.Intersect(b), x & y}} {
			if !slices.Equal(c.got, fromBits(c.want)) {
				t.Fatalf("%s of %v and %v is %v", name, a, b, c.got)
			}
		}
		if n := random.Int64N(64); a.Has(n) != (x>>n&1 == 1) {
			t.Fatalf("%v is wrong about %d", a, n)
		}
	}
}

func TestCut(t *testing.T) {
	s := Set{{1, 3}, {7, 7}, {10, 12}}
	for n := range int64(9) {
		least, rest := s.Cut(n)
		if least.Len() != min(n, s.Len()) || !slices.Equal(least.Union(rest), s) || len(least) > 0 && len(rest) > 0 && least[len(least)-1][1] >= rest[0][0] {
			t.Errorf("%d: %v and %v", n, least, rest)
		}
	}
}
