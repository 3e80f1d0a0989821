package serial

import (
	"reflect"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
)

func TestTheWireFormStays(t *testing.T) {
	facts := provenance.Facts{Serial: "18f6c0de00000001deadbeef/42", Sent: "1-7,9-41", GivenUp: "3"}
	want := Stamp{Counter: "18f6c0de00000001deadbeef", Number: 42, Sent: ranges.Set{{First: 1, Last: 7}, {First: 9, Last: 41}}, GivenUp: ranges.Of(3)}
	stamp, found := Read(facts)
	if !found || !reflect.DeepEqual(stamp, want) || stamp.Facts() != facts || stamp.Counter.Began() != 0x18f6c0de00000001 {
		t.Errorf("read %+v, which is written as %+v", stamp, stamp.Facts())
	}
}

func TestANewCounterSaysWhenItBegan(t *testing.T) {
	before := time.Now().UnixNano()
	counter := NewCounter()
	if !counter.IsValid() || counter.Began() < before || counter.Began() > time.Now().UnixNano() {
		t.Errorf("%s began at %d, not just after %d", counter, counter.Began(), before)
	}
}

func TestAMalformedStampIsNone(t *testing.T) {
	const counter = "18f6c0de00000001deadbeef"
	for _, facts := range []provenance.Facts{
		{}, {Serial: "x/1"}, {Serial: counter}, {Serial: counter + "/-1"}, {Serial: counter + "/1", Sent: "1-"}, {Serial: counter + "/1", GivenUp: "a"},
	} {
		if stamp, found := Read(facts); found {
			t.Errorf("%+v was read as %+v", facts, stamp)
		}
	}
}
