package aggregator

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// The newest samples have a value in every field. Samples never change: a new field needs a new sample.
var samples = filepath.Join(testtool.Checkout(), "integration", "formats", "testdata")

func readSample(t *testing.T, version, name string) []byte {
	stored, err := os.ReadFile(filepath.Join(samples, version, "records", name))
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

// wantEveryField fails for each stored field that is empty, in a struct and in those within it.
func wantEveryField(t *testing.T, value reflect.Value) {
	for field, inner := range value.Fields() {
		switch tag := field.Tag.Get("msgpack"); {
		case tag == "-":
		case tag == "" || inner.IsZero():
			t.Errorf("%s.%s has no tag, or no value in the sample", value.Type(), field.Name)
		case inner.Kind() == reflect.Pointer && inner.Elem().Kind() == reflect.Struct && inner.Type().Elem().PkgPath() == value.Type().PkgPath():
			wantEveryField(t, inner.Elem())
		}
	}
}

func TestEveryFieldOfAStoredTransferIsReadAndWritten(t *testing.T) {
	want := &transfer{
		Head: &message.Piece{TransferID: "id", PieceNumber: 1, TargetName: "pay.csv"},
		Held: 1, Staged: 2, Highest: 3, StagedSize: 4, ParkedSize: 5, Unparked: 6, LastHash: "last", Compressed: true, Started: 7,
		Origin:  pack.Origin{KeyID: "key", IdentityID: "own", Partner: "branch"},
		Waiting: "an outage", WaitingCode: "postponed", Begun: &begunAppend{Name: "begun", At: 8},
		Plan: &plan{
			Checksum: "sum", Wanted: "wanted", Rewritten: true, Size: 9, Mode: new(fs.FileMode(0o640)), Owner: new(10), Group: new(11),
			Details: map[string]string{"goodRows": "12"}, Version: "version", RewrittenChecksum: "rewritten",
			Whole: &fingerprint{Size: 13, Algorithm: "MD5", Checksum: "whole"}, Shortfall: "a row", HasMoved: true, Rebuilt: true, BaseMode: 0o640,
			Policy: Append, Name: "name", Exclusive: true, Skipped: true, IsIdentical: true, AppendAt: new(int64(14)),
			Replaces: &replaced{Version: "older", Mode: 0o600, Description: "a file", IfUnchanged: true},
		},
	}
	written, err := want.encode()
	if err != nil {
		t.Fatal(err)
	}
	want.encodedHead = nil
	want.isStored = true
	for _, stored := range [][]byte{readSample(t, "v4", "transfer.msgpack"), written} {
		var fields record
		if err := msgpack.Unmarshal(stored, &fields); err != nil {
			t.Fatal(err)
		}
		wantEveryField(t, reflect.ValueOf(fields))
		got, err := decodeTransfer(stored)
		if err != nil || !reflect.DeepEqual(got.Head.Properties(), want.Head.Properties()) {
			t.Fatalf("got %+v, %v", got, err)
		}
		got.Head = want.Head
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v with the plan %+v", got, got.Plan)
		}
	}
	want.Plan.Rebuilt, want.Plan.BaseMode = false, 0
	for _, version := range []string{"v3", "v2"} {
		older, err := decodeTransfer(readSample(t, version, "transfer.msgpack"))
		if err != nil {
			t.Fatal(err)
		}
		older.Head = want.Head
		if !reflect.DeepEqual(older, want) {
			t.Errorf("the sample of %s gave %+v with the plan %+v", version, older, older.Plan)
		}
		want.Origin = pack.Origin{KeyID: "key"}
	}
}

func TestEveryFieldOfAStoredOutcomeIsReadAndWritten(t *testing.T) {
	want := Outcome{
		ID: "event", Time: time.Unix(1e9, 1), Kind: Landed, Repeat: true, Properties: &message.Piece{TransferID: "id", PieceNumber: 1, TargetName: "pay.csv"},
		KeyID: "key", Reason: "why", ReasonCode: "badRows", Missing: "2", Name: "name", Size: 3, Checksum: "sum", ChecksumAlgorithm: "MD5",
		Details: map[string]string{"goodRows": "4"}, Wanted: "wanted", Replaced: "a file", IsIdentical: true, Shortfall: "a row", IsNewEnd: true, IsDropped: true,
		Partner: "branch", IdentityID: "own", Proof: "proof", IsBase: true, DeltaSize: 5,
	}
	written, err := encodeOutcome(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, stored := range [][]byte{readSample(t, "v4", "outcome.msgpack"), written} {
		got, err := decodeOutcome(stored)
		if err != nil || !reflect.DeepEqual(got.Properties.Properties(), want.Properties.Properties()) {
			t.Fatalf("got %+v, %v", got, err)
		}
		wantEveryField(t, reflect.ValueOf(outcomeRecord(got)))
		got.Properties = want.Properties
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
	want.IsBase, want.DeltaSize = false, 0
	for _, version := range []string{"v3", "v2"} {
		older, err := decodeOutcome(readSample(t, version, "outcome.msgpack"))
		older.Properties = want.Properties
		if err != nil || !reflect.DeepEqual(older, want) {
			t.Errorf("the sample of %s gave %+v, %v", version, older, err)
		}
		want.Partner, want.IdentityID, want.Proof = "", "", ""
	}
}
