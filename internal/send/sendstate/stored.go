package sendstate

import (
	"io/fs"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
)

// storedRecord is the form of a Record in the database. Its tags, and those of the structs
// in it, are part of the state's format.
type storedRecord struct {
	File      storedFile `msgpack:"File"`
	Location  string     `msgpack:"Location"`
	Queue     string     `msgpack:"Queue"`
	AllSeries []string   `msgpack:"Slots"`
	Cut       storedCut  `msgpack:"Cut"`
	// Template is stored as a piece file.
	Template   *message.Piece `msgpack:"Template"`
	Compress   bool           `msgpack:"Compress,omitempty"`
	KeyID      string         `msgpack:"KeyID,omitempty"`
	Recipients string         `msgpack:"Recipients,omitempty"`
	Archive    string         `msgpack:"Archive,omitempty"`
	Events     string         `msgpack:"Events,omitempty"`
	Signs      bool           `msgpack:"Signs,omitempty"`
	Delta      *storedDelta   `msgpack:"Delta,omitempty"`
}

type storedDelta struct {
	Base     string `msgpack:"Base"`
	Size     int64  `msgpack:"Size"`
	FileSize int64  `msgpack:"FileSize"`
	Checksum string `msgpack:"Checksum"`
	Encoding string `msgpack:"Encoding,omitempty"`
}

type storedFile struct {
	storedObject `msgpack:",inline"`
	Root         int           `msgpack:"Root,omitempty"`
	Relative     string        `msgpack:"Relative"`
	TargetName   string        `msgpack:"TargetName"`
	Control      *storedObject `msgpack:"Control,omitempty"`
}

type storedObject struct {
	Key             string             `msgpack:"Key"`
	Size            int64              `msgpack:"Size"`
	ModTime         time.Time          `msgpack:"ModTime"`
	Mode            fs.FileMode        `msgpack:"Mode"`
	Owner           string             `msgpack:"Owner,omitempty"`
	Group           string             `msgpack:"Group,omitempty"`
	Version         string             `msgpack:"Version"`
	Facts           map[string]string  `msgpack:"Facts,omitempty"`
	Metadata        map[string]string  `msgpack:"Metadata,omitempty"`
	Digest          string             `msgpack:"Digest,omitempty"`
	DigestAlgorithm checksum.Algorithm `msgpack:"DigestAlgorithm,omitempty"`
}

type storedCut struct {
	Unit            string `msgpack:"Unit,omitempty"`
	Count           int64  `msgpack:"Count,omitempty"`
	RecordSeparator string `msgpack:"RecordSeparator,omitempty"`
	RecordLength    int64  `msgpack:"RecordLength,omitempty"`
	Encoding        string `msgpack:"Encoding,omitempty"`
	Binary          bool   `msgpack:"Binary,omitempty"`
	RepeatHeader    int    `msgpack:"RepeatHeader,omitempty"`
	Checksum        string `msgpack:"Checksum,omitempty"`

	RecordFormat     string `msgpack:"RecordFormat,omitempty"`
	RecordDescriptor string `msgpack:"RecordDescriptor,omitempty"`
}

func (r *Record) encode() ([]byte, error) {
	f := r.File
	return msgpack.Marshal(&storedRecord{
		File:     storedFile{storedObject: storedObject(f.Object), Root: f.Root, Relative: f.Relative, TargetName: f.TargetName, Control: (*storedObject)(f.Control)},
		Location: r.Location, Queue: r.Queue, AllSeries: r.AllSeries, Cut: storedCut(r.Cut), Template: r.Template,
		Compress: r.Compress, KeyID: r.KeyID, Recipients: r.Recipients, Archive: r.Archive, Events: r.Events,
		Signs: r.Signs, Delta: (*storedDelta)(r.Delta),
	})
}

func (r *Record) decode(encoded []byte) error {
	var s storedRecord
	if err := msgpack.Unmarshal(encoded, &s); err != nil {
		return err
	}
	f := s.File
	*r = Record{
		File:     source.File{Object: store.Object(f.storedObject), Root: f.Root, Relative: f.Relative, TargetName: f.TargetName, Control: (*store.Object)(f.Control)},
		Location: s.Location, Queue: s.Queue, AllSeries: s.AllSeries, Cut: Cut(s.Cut), Template: s.Template,
		Compress: s.Compress, KeyID: s.KeyID, Recipients: s.Recipients, Archive: s.Archive, Events: s.Events,
		Signs: s.Signs, Delta: (*Delta)(s.Delta),
	}
	return nil
}
