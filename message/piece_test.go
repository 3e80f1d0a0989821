package message_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/message"
)

func minimal() map[string]any {
	return map[string]any{"TransferId": "job-1", "PieceNumber": 1, "TotalPieceCount": 200, "TargetName": "a"}
}

// fileWith writes a piece file as another program would, with no hash.
func fileWith(t *testing.T, name string, value any) []byte {
	properties := minimal()
	properties[name] = value
	file, err := msgpack.Marshal([]any{properties, nil, []byte("body")})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestIntegersOfAnyWidth(t *testing.T) {
	for _, number := range []any{int8(7), int16(7), int32(7), int64(7), 7, uint8(7), uint16(7), uint32(7), uint64(7)} {
		headers := minimal()
		headers["PieceNumber"] = number
		fromFile, err := decode(fileWith(t, "PieceNumber", number))
		if fromAMQP := message.FromProperties(headers, nil); err != nil || fromFile.PieceNumber != 7 || fromAMQP.PieceNumber != 7 {
			t.Errorf("%T: got %v, %v, %v", number, fromFile, fromAMQP, err)
		}
	}
}

func TestBadValueIsRefusedAndKept(t *testing.T) {
	for name, value := range map[string]any{
		"PieceNumber": 1.0, "TargetName": int8(7), "TransferId": "", "BinaryIndicator": "true", "FileSize": int64(-1),
		"ModTime": "2026-01-31 09:30", "RepeatedHeaderSize": int64(-1), "RecordLength": int64(-1), "FormatVersion": int64(-1), "PieceSize": "4",
	} {
		p, err := decode(fileWith(t, name, value))
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Fatalf("%s: got %v", name, err)
		}
		if again, _ := decode(encode(t, p)); again.Properties()[name] != value {
			t.Errorf("%s was %#v and is passed on as %#v", name, value, again.Properties()[name])
		}
	}
}

func TestTimesInAnyZoneAreRead(t *testing.T) {
	p, err := decode(fileWith(t, "StartTime", "2026-01-31T10:30:00+01:00"))
	if err != nil || p.Properties()["StartTime"] != "2026-01-31T09:30:00.000000000Z" {
		t.Errorf("got %v, %v", p, err)
	}
}

func TestUnknownPropertiesArePassedOn(t *testing.T) {
	for _, value := range []any{"text", 1.5, true, []byte{0xff}, []any{"a", map[string]any{"b": int8(1)}}} {
		p, err := decode(fileWith(t, "x-other", value))
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := decode(encode(t, p)); !reflect.DeepEqual(again.Extra["x-other"], value) {
			t.Errorf("got %#v, want %#v", again.Extra, value)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	for depth, says := range map[int]string{31: "", 32: "deeper than 32", 5_000_000: "deeper than 32"} {
		nested := msgpack.RawMessage(append(bytes.Repeat([]byte{0x91}, depth), 1))
		if _, err := decode(fileWith(t, "x", nested)); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("depth %d: got %v", depth, err)
		}
	}
}

func TestPropertiesLimit(t *testing.T) {
	p := message.FromProperties(minimal(), nil)
	padded := func(size int) []byte {
		p.Extra = map[string]any{"x": strings.Repeat("x", size)}
		return encode(t, p)
	}
	const envelope = 1 + 17 + 2 // the array, the hash and an empty body
	room := message.MaxPropertiesSize - (len(padded(1000)) - envelope - 1000)
	for _, size := range []int{room, room + 1, 10 * room} {
		_, err := decode(padded(size))
		for _, err := range []error{err, p.Validate()} {
			if fits := size == room; fits != (err == nil) || !fits && !strings.Contains(err.Error(), "limit of 64 KiB") {
				t.Errorf("%d bytes over: got %v", size-room, err)
			}
		}
	}
}

func TestHeaderDecodesWithoutTheBody(t *testing.T) {
	p := message.FromProperties(minimal(), make([]byte, 1<<20))
	file := encode(t, p)
	got, bodyStart, err := message.DecodeHeader(file[:message.MaxHeaderSize], int64(len(file)))
	if err != nil || got.TargetName != "a" || len(file)-bodyStart != len(p.Body) {
		t.Errorf("got %v, %d, %v", got, bodyStart, err)
	}
	if _, _, err := message.DecodeHeader(file[:message.MaxHeaderSize], int64(len(file)-1)); !errors.Is(err, message.ErrTruncated) {
		t.Errorf("got %v for a file that is a byte short", err)
	}
}

// drawPiece fills every field by its type, so that a new one cannot be forgotten.
func drawPiece(t *rapid.T) *message.Piece {
	p := &message.Piece{Body: rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "body")}
	for field, value := range reflect.ValueOf(p).Elem().Fields() {
		if !field.IsExported() || !rapid.Bool().Draw(t, "has "+field.Name) {
			continue
		}
		switch target := value.Addr().Interface().(type) {
		case *string: // file names need not be UTF-8
			*target = string(rapid.SliceOf(rapid.Byte()).Draw(t, field.Name))
		case *int64:
			*target = rapid.Int64().Draw(t, field.Name)
		case **int64:
			*target = new(rapid.Int64().Draw(t, field.Name))
		case *bool:
			*target = true
		case *time.Time:
			*target = time.Unix(0, rapid.Int64().Draw(t, field.Name)).UTC()
		case *map[string]any:
			*target = map[string]any{"x-" + rapid.String().Draw(t, "name"): rapid.String().Draw(t, "value")}
		}
	}
	return p
}

func TestRoundTripInBothForms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawPiece(t)
		fromFile, _ := decode(encode(t, want))
		for _, got := range []*message.Piece{fromFile, message.FromProperties(want.Properties(), slices.Clone(want.Body))} {
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got  %+v\nwant %+v", got, want)
			}
		}
	})
}

func BenchmarkEncodeDecodeValidate(b *testing.B) {
	p, _ := decode(vectors(b, "good")["own-full"])
	b.ReportAllocs()
	for b.Loop() {
		if _, err := decode(encode(b, p)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSingleIsAValidLastPiece(t *testing.T) {
	piece := message.Single(message.Piece{TransferID: "job-1", TargetName: "a.json"}, []byte("{}"))
	if err := piece.Validate(); err != nil || !piece.IsLast() {
		t.Errorf("Validate gives %v for %+v", err, piece)
	}
}
