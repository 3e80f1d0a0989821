package parquet

import (
	"errors"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

func TestTheHighestIndexIsNotTakenForANull(t *testing.T) {
	values := encoding.Int32Values([]int32{7})
	column := plainColumn{dictionary: parquet.Int32Type.NewDictionary(0, 1, values), values: values, indexes: []int32{0, -1}}
	if err := column.checkPage(); !errors.Is(err, errIndex) {
		t.Errorf("got %v", err)
	}
}
