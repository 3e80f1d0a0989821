package rows

import (
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

var wide = Type{Kind: Decimal, Precision: MaxPrecision, Scale: 3}

func TestDecimalsPrintAsBigNumbersDo(t *testing.T) {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(MaxPrecision), nil)
	rapid.Check(t, func(t *rapid.T) {
		value := Int128{High: rapid.Int64().Draw(t, "high"), Low: rapid.Uint64().Draw(t, "low")}
		if back, fits := FromBigEndian(value.AppendBigEndian(nil)); back != value || !fits {
			t.Fatalf("its bytes give %v, %v", back, fits)
		}
		column := NewVector(wide)
		err := column.AppendDecimal(value)
		if fits := value.Big().CmpAbs(limit) < 0; fits != (err == nil) {
			t.Fatalf("%v: got %v", value.Big(), err)
		}
		if err != nil {
			return
		}
		if got := string(column.AppendText(nil, 0)); got != DecimalText(value.Big(), wide.Scale) {
			t.Fatalf("%v prints as %s", value.Big(), got)
		}
	})
}

func TestTimestampsPrintAsTheTimePackageDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros := rapid.Int64Range(-1e17, 1e18).Draw(t, "microseconds")
		column := NewVector(Type{Kind: Timestamp})
		column.AppendWord(micros)
		want := strings.TrimSuffix(time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.000000"), ".000000")
		if got := string(column.AppendText(nil, 0)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestAnyTextIsAJSONString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		var back string
		if err := json.Unmarshal(AppendJSONString(nil, []byte(text)), &back); err != nil || back != text {
			t.Fatalf("got %q, %v", back, err)
		}
	})
}

var testFields = Fields{{Name: "text"}, {Name: "wide", Type: wide}}

// fourRows has nulls in its third.
func fourRows() *Batch {
	batch := NewBatch(testFields, nil)
	for i, text := range []string{"a", "bb", "", "dddd"} {
		batch.Lines = append(batch.Lines, int64(10+i))
		if text == "" {
			batch.Columns[0].AppendNull()
			batch.Columns[1].AppendNull()
		} else {
			batch.Columns[0].AppendBytes([]byte(text))
			batch.Columns[1].AppendUnscaled(Widen(int64(-i)))
		}
	}
	return batch
}

func wantLastTwo(t *testing.T, batch *Batch) {
	t.Helper()
	var got []byte
	for row := range batch.Len() {
		got = batch.AppendJSON(got, testFields, row)
	}
	if string(got) != `{"text":null,"wide":null}{"text":"dddd","wide":-0.003}` {
		t.Errorf("got %s", got)
	}
}

func TestFaultyRowsAreDropped(t *testing.T) {
	batch := fourRows()
	batch.Fail(1, "text", io.EOF)
	batch.Fail(0, "", io.EOF)
	batch.Fail(1, "wide", io.EOF)
	batch.SortFaults()
	if len(batch.Faults) != 2 || batch.Faults[1].Column != "text" {
		t.Errorf("the faults are %v", batch.Faults)
	}
	batch.DropFaulty()
	wantLastTwo(t, batch)
	if !slices.Equal(batch.Lines, []int64{12, 13}) {
		t.Errorf("the lines are %v", batch.Lines)
	}
}

func TestPackedRowsComeBack(t *testing.T) {
	batch := NewBatch(testFields, nil)
	batch.Unpack(fourRows().Pack(nil, []int32{2}))
	batch.Unpack(fourRows().Pack(nil, []int32{3}))
	wantLastTwo(t, batch)
}

func TestRefusalHidesItsCause(t *testing.T) {
	err := Refusef("it is damaged: %w", io.EOF)
	if fault.CodeOf(err) != fault.TableRefused || errors.Is(err, io.EOF) || err.Error() != "it is damaged: EOF" {
		t.Errorf("got %#v", err)
	}
}
