package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

const (
	// WriterPatience is how long a one-shot run waits for files to be finished.
	WriterPatience = time.Minute
	askEvery       = 100 * time.Millisecond
)

// ErrBeingWritten marks a file that must not be deleted or archived yet.
var ErrBeingWritten = errors.New("it is still being written")

// Writers says whether somebody has a file open for writing, where that can be known.
func (s *Selection) Writers(f File) durable.Writers {
	root := s.roots[f.Root]
	if f.IsFolder() || root.features.NoPartialFiles {
		return durable.NoWriter
	}
	if root.features.Leases {
		ctx, cancel := context.WithTimeout(context.Background(), retry.StopGrace)
		defer cancel()
		return s.leaseHolders(ctx, f)
	}
	if !root.features.Paths {
		return durable.WritersUnknown
	}
	file, err := os.OpenFile(f.Key, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return durable.NoWriter // whoever reads it reports that
	}
	defer file.Close()
	writers := durable.AskForWriters(file)
	if writers == durable.WritersUnknown && !s.loggedUnknownWriters.Swap(true) {
		s.options.Log.Info("the system does not tell whether " + s.URL(f) + " is open for writing, so such files count as finished once they are still for " + optionname.Of("settle"))
	}
	return writers
}

// leaseHolders is Writers for a store with leases. If the question fails, the store
// still refuses to read or remove an open file.
func (s *Selection) leaseHolders(ctx context.Context, f File) durable.Writers {
	err := s.Store(f).(store.Leaser).CheckClosed(ctx, f.Key)
	switch {
	case err == nil:
		return durable.NoWriter
	case errors.Is(err, store.ErrLeased):
		return durable.HasWriter
	}
	return durable.WritersUnknown
}

// Settling is the wait of a one-shot run for the files that it has listed.
type Settling struct {
	// Listed is a time by which all the files had been seen.
	Listed time.Time
	// Settle is how long a file must be still where nobody can tell of its writers.
	Settle time.Duration
}

// AwaitFinished returns a file as it is once nobody writes it any more. After
// WriterPatience it fails with ErrBeingWritten.
func (s *Selection) AwaitFinished(ctx context.Context, f File, wait Settling) (File, error) {
	deadline := wait.Listed.Add(wait.Settle + WriterPatience)
	stillSince := wait.Listed
	isLogged := false
	for {
		writers := s.Writers(f)
		if writers == durable.WritersUnknown {
			if err := retry.Sleep(ctx, time.Until(stillSince.Add(wait.Settle))); err != nil {
				return f, err
			}
		}
		now, err := s.Store(f).Stat(ctx, f.Key)
		if err != nil {
			return f, err
		}
		isStill := now.Version == f.Version
		f.Object = now
		switch {
		case writers != durable.HasWriter && isStill:
			return f, nil
		case time.Now().After(deadline):
			return f, ErrBeingWritten
		case !isLogged && writers != durable.NoWriter:
			isLogged = true
			s.options.Log.Info(fmt.Sprintf("waiting for %s: %v", s.URL(f), ErrBeingWritten))
		}
		stillSince = time.Now()
		if err := retry.Sleep(ctx, askEvery); err != nil {
			return f, err
		}
	}
}
