package spelling

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"to", "piece-size", "piece-sizes"}
	for _, c := range []struct {
		typed, want string
		isSame      bool
	}{
		{"Piece_Size", "piece-size", true},
		{"piese-size", "piece-size", false},
		{"piecesizes", "piece-sizes", true},
		{"xy", "", false},
		{strings.Repeat("x", 1e6), "", false},
	} {
		if got, isSame := Nearest(c.typed, names); got != c.want || isSame != c.isSame {
			t.Errorf("%.20s: got %q, %v", c.typed, got, isSame)
		}
	}
}
