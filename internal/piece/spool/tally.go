package spool

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/message"
)

// A tally lies in a queue folder under a name that starts with a dot, so no consumer takes it for a piece.
const tallyPrefix = ".piecewise-sent-"

const (
	maxTallySize = 4 * message.MaxHeaderSize
	// More than this many are left for the next look.
	talliesAtOnce = 256
)

// WriteTally replaces a counter's tally. It names no file, so anybody may read it.
func WriteTally(folder, counter string, tally *message.Piece) error {
	data, err := tally.MarshalBinary()
	if err != nil {
		return err
	}
	options := durable.FileOptions{Mode: new(fs.FileMode(0o644))}
	return durable.WriteFile(filepath.Join(folder, tallyPrefix+counter), options, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Tally is one that was found in a queue folder.
type Tally struct {
	Piece *message.Piece
	path  string
	data  []byte
}

// ReadTallies passes over what it cannot read, since the next transfer or tally says the same.
func ReadTallies(folder string) (tallies []Tally) {
	listing, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer listing.Close()
	_ = EachName(listing, func(name string) error {
		if !strings.HasPrefix(name, tallyPrefix) || len(tallies) == talliesAtOnce {
			return nil
		}
		t := Tally{Piece: new(message.Piece), path: filepath.Join(folder, name)}
		t.data = readSmall(t.path)
		if t.Piece.UnmarshalBinary(t.data) == nil {
			tallies = append(tallies, t)
		}
		return nil
	})
	return tallies
}

func readSmall(path string) []byte {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxTallySize {
		return nil
	}
	data, _ := os.ReadFile(path) // a part of a tally is no piece
	return data
}

// Remove leaves a tally that its sender has replaced since, or that is on a read-only disk.
func (t Tally) Remove() {
	if bytes.Equal(readSmall(t.path), t.data) {
		_ = os.Remove(t.path)
	}
}

// The marker names its last receiver from this offset on, past the byte that Windows locks.
const (
	receiverOffset = 8
	markerSize     = receiverOffset + 16
)

// NoteReceiver writes a receiver's name into a queue folder's marker, and reports whether its own
// or another's was there. A folder that cannot be written to loses no pieces to anybody.
func NoteReceiver(folder, name string) (hadOwn, hadOther bool) {
	path := filepath.Join(folder, Marker)
	marker, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, false
	}
	defer marker.Close()
	if !isOnlyAMarker(marker, path) {
		return false, false
	}
	own := []byte(message.HashBody([]byte(name)))
	last := make([]byte, len(own))
	count, _ := marker.ReadAt(last, receiverOffset) // a new marker is empty
	if bytes.Equal(last, own) {
		return true, false
	}
	_, _ = marker.WriteAt(own, receiverOffset) // without it, the next receiver may miss what this one takes
	return false, count > 0
}

// isOnlyAMarker keeps whoever can write to the folder from having another file written to, through a link.
func isOnlyAMarker(marker *os.File, path string) bool {
	opened, err := marker.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(path)
	hasMarkersSize := opened.Size() == 0 || opened.Size() == markerSize
	return err == nil && os.SameFile(opened, named) && opened.Mode().IsRegular() && hasMarkersSize
}
