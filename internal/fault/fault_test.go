package fault

import (
	"fmt"
	"io"
	"testing"
)

func TestAFaultKeepsItsFirstCodeThroughWrapping(t *testing.T) {
	err := Mark(Refused, fmt.Errorf("line 3: %w", Errorf(BadRows, "it has %d bad rows", 2)))
	if CodeOf(err) != BadRows || err.Error() != "line 3: it has 2 bad rows" {
		t.Errorf("the fault is %q with the code %q", err, CodeOf(err))
	}
	if Is(io.EOF) || Mark(Refused, nil) != nil {
		t.Error("what is no fault was taken for one")
	}
}
