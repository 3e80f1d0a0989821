package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Sink is an event log. It is safe for concurrent use. A nil Sink drops everything.
type Sink struct {
	mu    sync.Mutex
	write func(context.Context, []Event) error
	close func() error
	agent Agent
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
		if err := encoder.Encode(event.Writable()); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// toWriter writes to a stream, such as standard output.
func toWriter(w io.Writer) *Sink {
	return &Sink{write: func(_ context.Context, events []Event) error {
		text, err := lines(events...)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}}
}

// toFile opens the file anew for each write, so that it can be rotated.
func toFile(path string) *Sink {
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

// toQueue sends each event as a transfer of one piece, named events/ID.json.
func toQueue(q queue.Queue) *Sink {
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
			if pieces[i], err = piece(event, sink.agent); err != nil {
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

// The properties of an event's piece that say whose event it is.
const (
	AgentHostProperty  = "AgentHost"
	AgentRoleProperty  = "AgentRole"
	AgentLabelProperty = "AgentLabel"
)

// PieceName returns the TargetName of an event's piece.
func PieceName(e Event) string { return "events/" + e.ID + ".json" }

func piece(event Event, agent Agent) (*message.Piece, error) {
	body, err := lines(event)
	template := message.Piece{TransferID: event.ID, TargetName: PieceName(event), StartTime: event.Time}
	host, _ := os.Hostname() // an event is worth having without it
	template.Extra = map[string]any{AgentHostProperty: host, AgentRoleProperty: agent.Role, AgentLabelProperty: agent.Label}
	template.Permissions = "0660" // an event names files, so it is closed to others
	return message.Single(template, body), err
}

// Stdout is the address of the event log that goes to standard output.
const Stdout = "-"

// openSink returns the event log at an address, which is nil for "". It connects nowhere.
func openSink(address string, stdout io.Writer, log *slog.Logger) (*Sink, error) {
	switch {
	case address == "":
		return nil, nil
	case address == Stdout:
		return toWriter(stdout), nil
	case !isQueue(address):
		return toFile(address), nil
	}
	q, err := carrier.Open(address, queue.Options{Logger: log})
	return toQueue(q), err
}

// isQueue takes a URL, a folder, or a path that ends in a slash.
func isQueue(address string) bool {
	if redact.IsURL(address) || os.IsPathSeparator(address[len(address)-1]) {
		return true
	}
	info, err := os.Stat(address)
	return err == nil && info.IsDir()
}

// SinkKey stands for an event log in stored records, since its address may hold a password.
func SinkKey(address string) string {
	if absolute, err := filepath.Abs(address); err == nil && address != Stdout && !redact.IsURL(address) {
		address = absolute
	}
	return checksum.Key(redact.URLs(address))
}
