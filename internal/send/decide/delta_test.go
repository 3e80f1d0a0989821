package decide_test

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/message"
)

func TestWhichTransferIsTheBase(t *testing.T) {
	// Each word is a transfer, the latest first: its stage, and after a colon what else is special.
	for recent, want := range map[string]string{
		"":                                      "",
		"confirmed landed":                      "confirmed",
		"awaiting landed":                       "awaiting",
		"sending:unfinished landed":             "landed",
		"abandoned:unfinished confirmed landed": "confirmed",
		"sending landed":                        "",
		"failed landed":                         "",
		"cancelled landed":                      "",
		"landed:key confirmed":                  "",
		"landed:recipients":                     "",
		"landed:host":                           "",
	} {
		var transfers []*sendstate.Transfer
		for word := range strings.FieldsSeq(recent) {
			stage, special, _ := strings.Cut(word, ":")
			other := map[string]string{special: "other"}
			record := sendstate.Record{KeyID: other["key"], Recipients: other["recipients"], Template: &message.Piece{SourceHost: other["host"]}}
			transfers = append(transfers, &sendstate.Transfer{ID: word, Stage: sendstate.Stage(stage), Record: record})
		}
		next := &sendstate.Transfer{Record: sendstate.Record{Template: &message.Piece{}}}
		got := ""
		if base := decide.Base(next, transfers, func(t *sendstate.Transfer) bool { return strings.HasSuffix(t.ID, ":unfinished") }); base != nil {
			got = base.ID
		}
		if got != want {
			t.Errorf("after %q the base is %q, want %q", recent, got, want)
		}
	}
}

func TestWhichDeltaGoes(t *testing.T) {
	for _, c := range []struct {
		size, fileSize      int64
		isRestDropped, want bool
	}{
		{900_000, 1_000_000, false, true}, {900_001, 1_000_000, false, false},
		{999_999, 1_000_000, true, true}, {1_000_003, 1_000_000, true, false},
		{5, decide.SmallestSigned, false, true}, {5, decide.SmallestSigned - 1, true, false},
	} {
		if got := decide.GoesAsDelta(&sendstate.Delta{Size: c.size, FileSize: c.fileSize}, c.isRestDropped); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}
