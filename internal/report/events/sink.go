package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Sink is safe for concurrent use. A nil Sink drops everything.
type Sink struct {
	mu    sync.Mutex
	write func(context.Context, []Event) error
	close func() error
}

// Write returns nil once the events are on stable storage.
func (s *Sink) Write(ctx context.Context, events ...Event) error {
	if s == nil || len(events) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(ctx, events)
}

// Close releases the sink's queue, if it has one.
func (s *Sink) Close() error {
	if s == nil || s.close == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.close()
}

func lines(events ...Event) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		if err := encoder.Encode(event); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// ToWriter writes to a stream, such as standard output.
func ToWriter(w io.Writer) *Sink {
	return &Sink{write: func(_ context.Context, events []Event) error {
		text, err := lines(events...)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}}
}

// ToFile opens the file anew for each write, so that it can be rotated.
func ToFile(path string) *Sink {
	return &Sink{write: func(_ context.Context, events []Event) error {
		text, err := lines(events...)
		if err != nil {
			return err
		}
		return appendLines(path, text)
	}}
}

func appendLines(path string, text []byte) error {
	if err := durable.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, durable.PrivateMode(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A line that a power loss tore must not swallow the next.
	var last [1]byte
	if count, _ := file.ReadAt(last[:], info.Size()-1); count == 1 && last[0] != '\n' {
		text = append([]byte{'\n'}, text...)
	}
	if count, err := file.Write(text); err != nil {
		if now, _ := file.Stat(); now != nil && now.Size() == info.Size()+int64(count) {
			_ = file.Truncate(info.Size()) // else the next write ends the torn line
		}
		return err
	}
	if err := durable.SyncIfPossible(file); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return durable.SyncFolder(filepath.Dir(path))
}

// ToQueue sends each event as a transfer of one piece, named events/ID.json.
func ToQueue(q queue.Queue) *Sink {
	var publisher queue.Publisher
	sink := &Sink{close: func() error {
		if publisher == nil {
			return nil
		}
		defer func() { publisher = nil }()
		return publisher.Close()
	}}
	sink.write = func(ctx context.Context, events []Event) (err error) {
		if publisher == nil {
			if publisher, err = q.Publisher(ctx); err != nil {
				return err
			}
		}
		pieces := make([]*message.Piece, len(events))
		for i, event := range events {
			if pieces[i], err = piece(event); err != nil {
				return err
			}
		}
		if err = queue.PublishAll(ctx, publisher, pieces...); err != nil {
			return errors.Join(err, sink.close())
		}
		return nil
	}
	return sink
}

func piece(event Event) (*message.Piece, error) {
	body, err := lines(event)
	return &message.Piece{
		TransferID: event.ID, PieceNumber: 1, TotalPieceCount: 1, TargetName: "events/" + event.ID + ".json", Priority: 1,
		StartTime: event.Time, FormatVersion: message.FormatVersion, PieceHash: message.HashBody(body), Body: body,
		Permissions: "0660", // an event names files, so it is closed to others
	}, err
}
