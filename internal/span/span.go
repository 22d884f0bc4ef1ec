// Package span owns sets of sequence numbers, kept as ranges. It imports nothing
// of ours.
package span

import (
	"cmp"
	"slices"
	"sort"
)

// Range holds the numbers from its first to its second, both included.
type Range [2]int64

// Set is a sorted list of ranges that neither overlap nor touch. No method
// changes its receiver.
type Set []Range

// Of returns the numbers from lo to hi, which is none if hi is below lo.
func Of(lo, hi int64) Set {
	if hi < lo {
		return nil
	}
	return Set{{lo, hi}}
}

// Merge returns the set that the ranges cover, in whatever order they come.
func Merge(ranges []Range) Set {
	sorted := slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a[0], b[0]) })
	var out Set
	for _, r := range sorted {
		if last := len(out) - 1; last >= 0 && r[0] <= out[last][1]+1 {
			out[last][1] = max(out[last][1], r[1])
		} else {
			out = append(out, r)
		}
	}
	return out
}

// Union returns the numbers in either set.
func (s Set) Union(other Set) Set { return Merge(slices.Concat(s, other)) }

// Minus returns the numbers of s that are not in other.
func (s Set) Minus(other Set) Set {
	var out Set
	for _, r := range s {
		lo := r[0]
		for _, cut := range other[other.from(lo):] {
			if cut[0] > r[1] {
				break
			}
			out = append(out, Of(lo, cut[0]-1)...)
			lo = cut[1] + 1
		}
		out = append(out, Of(lo, r[1])...)
	}
	return out
}

// Cut returns the n least numbers, and the rest.
func (s Set) Cut(n int64) (least, rest Set) {
	for i, r := range s {
		if last := r[0] + n - 1; last < r[1] {
			return slices.Concat(s[:i], Of(r[0], last)), slices.Concat(Of(last+1, r[1]), s[i+1:])
		}
		n -= r[1] - r[0] + 1
	}
	return s, nil
}

// Intersect returns the numbers in both sets.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// Find returns the range that holds n.
func (s Set) Find(n int64) (Range, bool) {
	if i := s.from(n); i < len(s) && s[i][0] <= n {
		return s[i], true
	}
	return Range{}, false
}

// Has reports whether n is in the set.
func (s Set) Has(n int64) bool {
	_, ok := s.Find(n)
	return ok
}

// Len returns how many numbers the set holds.
func (s Set) Len() (n int64) {
	for _, r := range s {
		n += r[1] - r[0] + 1
	}
	return n
}

// from returns the index of the first range that ends at or after n.
func (s Set) from(n int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i][1] >= n })
}
