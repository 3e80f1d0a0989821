package optionname

import "testing"

func TestFieldUnlessTheCommandAsksForFlags(t *testing.T) {
	if got := Of("max-queued"); got != "MaxQueued" {
		t.Errorf("the field is %q", got)
	}
	UseFlags()
	defer usesFlags.Store(false)
	if got := Of("max-queued"); got != "--max-queued" {
		t.Errorf("the flag is %q", got)
	}
}
