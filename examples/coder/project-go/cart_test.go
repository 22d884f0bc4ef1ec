package cart

import "testing"

func TestTotalIncludesVAT(t *testing.T) {
	if got := Total(1000, 2000); got != 3570 {
		t.Errorf("got %d, want 3570", got)
	}
}
