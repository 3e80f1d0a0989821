//go:build linux

package crash_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// flakyStore is a destination whose first delivery fails.
type flakyStore struct {
	files     files
	hasFailed bool
}

func (s *flakyStore) Exists(_ context.Context, name string) (bool, error) {
	_, found := s.files[name]
	return found, nil
}

func (s *flakyStore) Deliver(_ context.Context, file *aggregator.File, _ bool) error {
	if !s.hasFailed {
		s.hasFailed = true
		return errors.New("an outage")
	}
	opened, err := file.Open()
	if err != nil {
		return err
	}
	defer opened.Close()
	content, err := io.ReadAll(opened)
	s.files[file.Name] = string(content)
	return err
}

func TestPostponedFileDoesNotReplaceANewerOne(t *testing.T) {
	t.Parallel()
	store := &flakyStore{files: files{}}
	a, err := aggregator.Open(t.TempDir(), aggregator.Options{Destination: store, IfExists: aggregator.Replace})
	must(t, err)
	defer a.Close()
	for i, version := range []string{"older", "newer"} {
		piece := cut(version, "report", version, 1)[0]
		piece.StartTime = time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC)
		must(t, a.Add(piece))
	}
	testtool.Eventually(t, "nothing is postponed", func() bool {
		must(t, a.Land(t.Context()))
		return a.Postponed() == nil
	})
	must(t, sameFiles("the store", store.files, files{"report": "newer"}))
}
