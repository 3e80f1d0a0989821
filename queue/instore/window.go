package instore

import (
	"context"
	"sync"
	"time"
)

const (
	firstWidth = 4
	// A window widens while pieces take less than quickPiece, and narrows while they take more than slowPiece.
	quickPiece = 2500 * time.Millisecond
	slowPiece  = 5 * time.Second
)

// window limits how many pieces move at once. Many hide a distant server's delay. On a slow
// link they only hold each other up, arrive out of order, and are all lost in a crash.
type window struct {
	widest int

	mu            sync.Mutex
	width, moving int
	changed       chan struct{} // closed when a piece leaves
}

func newWindow(widest int) *window {
	return &window{widest: widest, width: min(firstWidth, widest), changed: make(chan struct{})}
}

// enter waits for a place. Call leave when the piece has moved, or has failed to.
func (w *window) enter(ctx context.Context) error {
	for {
		w.mu.Lock()
		fits := w.moving < w.width
		if fits {
			w.moving++
		}
		changed := w.changed
		w.mu.Unlock()
		if fits {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// leave takes the time that the piece has needed.
func (w *window) leave(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.moving--
	switch {
	case took < quickPiece:
		w.width = min(w.width+1, w.widest)
	case took > slowPiece:
		w.width = max(w.width-1, 1)
	}
	close(w.changed)
	w.changed = make(chan struct{})
}
