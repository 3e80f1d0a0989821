package sqlite

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
)

func TestKeysPastThoseThatAreRememberedGoToTheWorkTable(t *testing.T) {
	d := &directMerge{added: map[uint64]struct{}{7: {}}, merged: database.Merged{Added: mostAdded}}
	staged, err := d.write(nil, []change{{key: 7}, {key: 8}, {key: 7}})
	want := database.Merged{Added: mostAdded, Revisited: 1}
	if err != nil || len(staged) != 3 || d.merged != want {
		t.Errorf("staged %d of 3 rows, with %+v and the error %v; want %+v", len(staged), d.merged, err, want)
	}
}
