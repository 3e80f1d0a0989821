package sendstate

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/message"
)

func TestPurgeKeepsWhatWouldOtherwiseBeSentAgain(t *testing.T) {
	s, err := Open(t.Context(), t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	do := func(work func(Tx) error) {
		t.Helper()
		if err := s.Do(t.Context(), work); err != nil {
			t.Fatal(err)
		}
	}
	for _, idAndSlot := range [][2]string{{"replaced", "a"}, {"present", "a"}, {"deleted", "b"}, {"unmounted", "c"}} {
		do(func(tx Tx) error {
			return tx.Insert(&Transfer{ID: idAndSlot[0], Series: idAndSlot[1], Stage: Confirmed, Record: Record{Template: &message.Piece{}}})
		})
	}
	for _, month := range []struct{ gone, kept []string }{
		{gone: []string{"deleted", "unmounted"}, kept: []string{"present", "deleted", "unmounted"}},
		{gone: []string{"deleted"}, kept: []string{"present", "unmounted"}},
	} {
		do(func(tx Tx) error { return tx.db.Exec("UPDATE transfers SET touched = 1") })
		if err := s.Purge(t.Context(), func(t *Transfer) bool { return slices.Contains(month.gone, t.ID) }); err != nil {
			t.Fatal(err)
		}
		var kept []string
		do(func(tx Tx) error {
			all, err := tx.OfRun("", 0)
			for _, t := range all {
				kept = append(kept, t.ID)
			}
			return err
		})
		if !slices.Equal(kept, month.kept) {
			t.Errorf("kept %v, want %v", kept, month.kept)
		}
	}
}
