package input

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Stream is the Input of a reader, such as standard input, or of a command's output. It can be
// read once, or again and again after KeepIn.
type Stream struct {
	Reader io.Reader
	// Command, if there is one, gives the stream in place of Reader.
	Command []string
	// Stderr takes the command's diagnostics, or if it is nil, Log does.
	Log        *slog.Logger
	Stderr     io.Writer
	TargetName string

	output io.Closer // of the command
	copied *os.File
	// isCopyForDelta says that nothing but one delta needs the copy.
	isCopyForDelta bool
	hasBegun       bool
	hasEnded       atomic.Bool
}

// KeepIn has the stream copied to a nameless file in a folder, for repairs and for further queues.
func (s *Stream) KeepIn(folder string) (err error) {
	if s.copied, err = os.CreateTemp(folder, "stdin-"); err != nil {
		return err
	}
	_ = os.Remove(s.copied.Name()) // Windows refuses until it is closed
	return nil
}

// KeepForDelta is KeepIn for a stream that may be copied already.
func (s *Stream) KeepForDelta(folder string) error {
	if s.copied != nil {
		return nil
	}
	s.isCopyForDelta = true
	return s.KeepIn(folder)
}

// Walk implements Input. Each stream is a version of its own.
func (s *Stream) Walk(_ context.Context, visit func(source.File, error) error) error {
	return visit(source.File{Object: store.Object{Key: option.Stdin, Version: rand.Text()}, TargetName: s.TargetName}, nil)
}

// Describe implements Input.
func (*Stream) Describe(_ context.Context, f source.File) (source.File, error) { return f, nil }

// Check implements Input.
func (*Stream) Check(context.Context, *source.File) error { return nil }

// URL implements Input. It leaves out a command's arguments, which may hold a password.
func (s *Stream) URL(source.File) string {
	if len(s.Command) > 0 {
		return "the output of " + filepath.Base(s.Command[0])
	}
	if s.Reader != os.Stdin {
		return "the reader"
	}
	return "standard input"
}

// Info implements Input.
func (*Stream) Info(f source.File) expression.FileInfo {
	return expression.FileInfo{Filename: f.TargetName, File: option.Stdin}
}

// Location implements Input.
func (*Stream) Location(source.File) string { return option.Stdin }

// Origin implements Input.
func (s *Stream) Origin(source.File) transmit.Origin {
	return transmit.Origin{Open: s.open, Copy: s.copied, IsCopyForDelta: s.isCopyForDelta}
}

// Provenance implements Input. Nothing is known of a stream's past.
func (*Stream) Provenance(context.Context, source.File, *sendstate.Transfer) provenance.Facts {
	return provenance.Facts{}
}

// Retouched implements Input.
func (*Stream) Retouched(_ context.Context, t *sendstate.Transfer) (source.File, bool) {
	return t.File, false
}

func (s *Stream) open(ctx context.Context) (io.ReadCloser, error) {
	if s.hasBegun {
		if s.copied == nil || !s.hasEnded.Load() {
			return nil, errors.New("it cannot be read again")
		}
		return io.NopCloser(io.NewSectionReader(s.copied, 0, math.MaxInt64)), nil
	}
	s.hasBegun = true
	if len(s.Command) > 0 {
		output, err := hook.Output(ctx, s.Command, s.Stderr, s.Log)
		if err != nil {
			return nil, err
		}
		s.Reader = output
		s.output = output
	}
	return io.NopCloser(firstReading{s}), nil
}

// firstReading makes the copy, and notes the end.
type firstReading struct{ *Stream }

func (r firstReading) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	if r.copied != nil {
		if _, err := r.copied.Write(buffer[:count]); err != nil {
			return 0, err
		}
	}
	r.hasEnded.Store(err == io.EOF)
	return count, err
}

// Close implements Input. It kills a command that has not ended. It closes a program's reader
// that has not, since a read may be under way, which would take the front off its next use.
func (s *Stream) Close() error {
	if closer, can := s.Reader.(io.Closer); can && s.hasBegun && !s.hasEnded.Load() && s.output == nil && s.Reader != os.Stdin {
		_ = closer.Close() // the run has failed already
	}
	if s.output != nil {
		_ = s.output.Close() // it never fails
	}
	if s.copied == nil {
		return nil
	}
	defer os.Remove(s.copied.Name())
	return s.copied.Close()
}
