package sendstate

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/message"
)

func TestSignaturesArePurgedWithTheirTransfers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := Open(t.Context(), t.TempDir(), slog.New(slog.DiscardHandler))
	must(err)
	defer s.Close()
	deltas := s.Deltas()
	stays := map[string]bool{"replaced": false, "latest/one.x": true, "about to be recorded": true}
	for id := range stays {
		file, err := deltas.Create(id, Signature)
		must(err)
		must(file.Close())
	}
	for _, id := range []string{"replaced", "latest/one.x"} {
		must(s.Do(t.Context(), func(tx Tx) error {
			return tx.Insert(&Transfer{ID: id, Series: "a", Stage: Confirmed, Record: Record{Template: &message.Piece{}}})
		}))
		must(os.Chtimes(deltas.Path(id, Signature), time.Time{}, time.Now().Add(-Retention)))
	}
	must(s.Do(t.Context(), func(tx Tx) error { return tx.db.Exec("UPDATE transfers SET touched = 1") }))
	must(s.Purge(t.Context(), func(*Transfer) bool { return false }))
	for id, want := range stays {
		if deltas.Has(id, Signature) != want {
			t.Errorf("the signature of %q stays: %v, want %v", id, !want, want)
		}
	}
}

func TestAStoredDeltaIsRead(t *testing.T) {
	const stored = "\x82\xa5Signs\xc3\xa5Delta\x85\xa4Base\xa1b\xa4Size\x01\xa8FileSize\x02\xa8Checksum\xa1c\xa8Encoding\xa1e"
	var r Record
	want := Delta{Base: "b", Size: 1, FileSize: 2, Checksum: "c", Encoding: "e"}
	if err := r.decode([]byte(stored)); err != nil || !r.Signs || r.Delta == nil || *r.Delta != want {
		t.Errorf("got %+v, %v", r.Delta, err)
	}
}
