package agent

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/report/hook"
)

// standardInput can be read once, or again and again if it has a spool: a nameless
// file that keeps it for repairs and for further queues.
type standardInput struct {
	stream io.Reader
	// command, if there is one, gives the stream in its place.
	command []string
	output  io.Closer
	spool   *os.File
	begun   bool
	ended   atomic.Bool
}

// name leaves out a command's arguments, which may hold a password.
func (s *standardInput) name() string {
	if len(s.command) > 0 {
		return "the output of " + filepath.Base(s.command[0])
	}
	return "standard input"
}

func (s *standardInput) keepIn(folder string) (err error) {
	if s.spool, err = os.CreateTemp(folder, "stdin-"); err == nil {
		_ = os.Remove(s.spool.Name()) // Windows refuses until it is closed
	}
	return err
}

func (s *standardInput) open(ctx context.Context) (io.ReadCloser, error) {
	switch {
	case !s.begun && len(s.command) > 0:
		s.begun = true
		output, err := hook.Output(ctx, s.command)
		s.stream = output
		s.output = output
		return io.NopCloser(s), err
	case !s.begun:
		s.begun = true
		return io.NopCloser(s), nil
	case s.spool == nil || !s.ended.Load():
		return nil, errors.New("it cannot be read again")
	}
	return io.NopCloser(io.NewSectionReader(s.spool, 0, math.MaxInt64)), nil
}

func (s *standardInput) Read(buffer []byte) (int, error) {
	count, err := s.stream.Read(buffer)
	if s.spool != nil {
		if _, err := s.spool.Write(buffer[:count]); err != nil {
			return 0, err
		}
	}
	s.ended.Store(err == io.EOF)
	return count, err
}

func (s *standardInput) close() {
	if s.output != nil {
		_ = s.output.Close() // it never fails
	}
	if s.spool != nil {
		_ = s.spool.Close() // nothing reads it any more
		_ = os.Remove(s.spool.Name())
	}
}
