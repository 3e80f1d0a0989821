package fault

import (
	"cmp"
	"io"
)

// Streams passes reads and writes on and keeps their failures, which libraries
// tend to mix up with faults of the data.
type Streams struct {
	Source io.Reader
	Target io.Writer

	readErr, writeErr error
}

func (s *Streams) Read(buffer []byte) (int, error) {
	n, err := s.Source.Read(buffer)
	if err != io.EOF {
		s.readErr = cmp.Or(s.readErr, err)
	}
	return n, err
}

func (s *Streams) Write(data []byte) (int, error) {
	n, err := s.Target.Write(data)
	s.writeErr = cmp.Or(s.writeErr, err)
	return n, err
}

// Err returns the first failure. Call it once reading and writing have ended.
func (s *Streams) Err() error { return cmp.Or(s.readErr, s.writeErr) }
