package terminal

import (
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/deadline"
)

func TestDeadlinesAreShownInTheirOwnZone(t *testing.T) {
	due := time.Date(2026, 2, 2, 6, 0, 0, 0, time.FixedZone("CET", 3600))
	var out strings.Builder
	PrintDeadlines(&out, nil)
	PrintDeadlines(&out, []deadline.Status{
		{Files: "a\x1b.csv", Wanted: 1, Deadline: deadline.Deadline{State: deadline.Due, Due: due}},
		{Files: "*.csv from north", Wanted: 3, Deadline: deadline.Deadline{State: deadline.Late, Due: due, Landed: 2, Arrived: due.Add(-time.Hour)}},
	})
	const want = `Expected: 2
  due           a\x1b.csv  (due by Mon 2026-02-02 06:00:00 CET)
  late          *.csv from north  (due by Mon 2026-02-02 06:00:00 CET, 2 of 3 files, landed Mon 2026-02-02 05:00:00 CET)
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}
