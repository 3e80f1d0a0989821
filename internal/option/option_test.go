package option

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAnErrorShowsAValueUnlessItMayHoldAPassword(t *testing.T) {
	for value, want := range map[string]string{
		"often":                       `to "often": it is wrong`,
		"amqp://app:secret@broker/":   "to: it is wrong",
		"app:secret@broker/?queue=in": "to: it is wrong",
	} {
		if got := Errorf("to", value, "it is wrong").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachJoinedErrorGetsItsPlace(t *testing.T) {
	both := fmt.Errorf("%w and %w", io.EOF, io.ErrClosedPipe)
	err := At("file", errors.Join(At("line", errors.Join(io.EOF, Require("to", false, "a queue"))), nil, errors.Join(both)))
	const want = "file: line: EOF\nfile: line: to: it is missing: give a queue\nfile: EOF and io: read/write on closed pipe"
	if err.Error() != want || !errors.Is(err, ErrMissing) || At("file", nil) != nil {
		t.Errorf("got %q", err)
	}
}
