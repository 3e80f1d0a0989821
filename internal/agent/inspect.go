package agent

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

// Inspector checks the address of a piece file or a queue, and returns what shows
// its first pieces, or all for a limit of 0.
func Inspector(address string) (func(ctx context.Context, w io.Writer, limit uint, asJSON bool) error, error) {
	if err := config.CheckQueue(address); err != nil {
		return nil, err
	}
	q, err := OpenQueue(address, queue.Options{})
	if err != nil {
		return nil, err
	}
	peek := q.Peek
	if info, err := os.Stat(address); err == nil && !info.IsDir() {
		peek = func(_ context.Context, visit func(queue.Delivery) bool) error {
			real, err := filepath.EvalSymlinks(address)
			if err != nil {
				return err
			}
			return folder.PeekFile(real, visit)
		}
	}
	return func(ctx context.Context, w io.Writer, limit uint, asJSON bool) error {
		var shown uint
		allSound := true
		err := peek(ctx, func(delivery queue.Delivery) bool {
			allSound = terminal.PrintPiece(w, delivery, asJSON) && allSound
			shown++
			return shown != limit
		})
		if err == nil && !allSound {
			return ErrFailed
		}
		return err
	}, nil
}
