package receive

import (
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
)

func TestReservedNames(t *testing.T) {
	t.Chdir(t.TempDir())
	keys := pack.ReceiverKeys{SharedFiles: []string{"../outside.key"}, PartnerFiles: []pack.PartnerFile{{Name: "bank", Path: "keys/bank.pub"}}}
	for _, c := range []struct {
		options Options
		want    []string
	}{
		{Options{From: "spool/", Events: "log/events.jsonl", OnArrival: []string{"./load", "x"}, Keys: keys}, []string{"keys/bank.pub", "spool", "log/events.jsonl", "load"}},
		{Options{From: "../spool", Events: "-", OnArrival: []string{"load"}}, nil},
	} {
		c.options.Into = "."
		if got := c.options.reservedNames(); !slices.Equal(got, c.want) {
			t.Errorf("%q are reserved, want %q", got, c.want)
		}
	}
}
