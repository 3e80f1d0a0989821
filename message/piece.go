// Package message defines the piece, the unit that travels through a queue.
//
// A piece is a set of properties and a body. On AMQP the properties are the
// headers ([Piece.Properties], [FromProperties]). In a folder a piece is one
// msgpack file ([Piece.MarshalBinary], [Piece.UnmarshalBinary]).
//
// Decoding keeps whatever it was given, so that a bad piece can be passed on
// or set aside whole. [Piece.Validate] says whether a piece may be used.
package message

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// FormatVersion is the format of a piece whose properties can be read.
	FormatVersion = 1
	// SealedFormatVersion is that of a piece whose body holds another piece, sealed: see package seal.
	SealedFormatVersion = 2
	// ExtendedFormatVersion is that of a piece whose body is not a stretch of a file: a part of a
	// delta, a bundle, parity or a tally.
	ExtendedFormatVersion = 3
	// MaxBodySize limits a body, before and after decompression.
	MaxBodySize = 512 << 20
	// MaxPropertiesSize limits the encoded properties.
	MaxPropertiesSize = 64 << 10
)

// The values of TransferUnitType.
const (
	UnitBytes   = "Bytes"
	UnitRecords = "Records"
	// UnitVariableRecords start with descriptor words. FileInfo says which kind: see docs/piece-format.md.
	UnitVariableRecords = "VariableRecords"
)

// CancelName is the TargetName of the notice by which a sender cancels the transfer with its
// TransferId. The notice has the SealedFormatVersion too, so that nobody takes it for a file.
const CancelName = ".piecewise/cancel"

// The TargetNames of a piece that holds other pieces, of one that can rebuild lost ones, and of
// one that says which transfers a sender has sent.
const (
	TallyName  = ".piecewise/tally"
	BundleName = ".piecewise/bundle"
	ParityName = ".piecewise/parity"
)

// timeLayout is RFC 3339 with all nine digits, so that times sort as text.
const timeLayout = "2006-01-02T15:04:05.000000000Z07:00"

// Piece is one part of a file. Each field is the property of the same name.
// The PieceSize property has no field: it is the length of Body.
type Piece struct {
	TransferID      string
	PieceNumber     int64  // from 1
	TotalPieceCount int64  // 0 until the last piece of a stream
	TargetName      string // a final slash marks an empty folder

	Priority         int64 // 1 on the last piece
	StartTime        time.Time
	SourceName       string
	SourceHost       string
	TargetHostSystem string // empty means any host

	TransferUnitType      string
	TransferUnitCount     int64
	RecordLength          int64
	SourceRecordSeparator string
	SourceEncoding        string
	BinaryIndicator       bool
	// RepeatedHeaderSize counts the bytes at the front of the plain body that
	// repeat the file's first records and are no part of the file here.
	RepeatedHeaderSize int64

	FormatVersion     int64  // 0 means 1
	PieceHash         string // see HashBody
	ChecksumAlgorithm string
	Checksum          string // of the whole source, on the last piece at least
	FileSize          *int64 // nil where unknown

	Permissions string // octal, such as "0644"
	ModTime     time.Time
	Owner       string
	Group       string
	// FileInfo is a JSON object of strings with further facts about the source,
	// such as its bucket. Keys that start with "metadata." are the user's.
	FileInfo string

	Compression string
	Sealing     string
	// Delta is set if the joined bodies say how to build the file from an earlier version.
	Delta string
	// ReplyTo asks for receipts. It is a token of 32 hex digits, never an address.
	ReplyTo string

	// Extra holds the properties that the format does not know, and those of its
	// own whose value does not fit. Values are what msgpack and AMQP can carry.
	Extra map[string]any

	Body []byte

	lacks []string // required properties that the decoded form did not have
}

// Single returns a transfer of one piece, which holds all of body. It takes the
// other properties, such as TransferID and TargetName, from a template.
func Single(template Piece, body []byte) *Piece {
	p := &template
	p.PieceNumber = 1
	p.TotalPieceCount = 1
	p.Priority = 1
	p.FormatVersion = FormatVersion
	p.PieceHash = HashBody(body)
	p.Body = body
	return p
}

// IsLast reports whether the piece ends its transfer.
func (p *Piece) IsLast() bool { return p.PieceNumber == p.TotalPieceCount }

// IsFolder reports whether the piece stands for an empty folder.
func (p *Piece) IsFolder() bool { return strings.HasSuffix(p.TargetName, "/") }

// NewTransferID derives the id of a transfer from the piece's SourceName,
// TargetHostSystem, TargetName and StartTime.
func (p *Piece) NewTransferID() string {
	parts := []string{p.SourceName, p.TargetHostSystem, p.TargetName, formatTime(p.StartTime)}
	return HashBody([]byte(strings.Join(parts, "\x00")))
}

// HashBody returns the PieceHash of a body: its XXH64 as 16 hex digits.
func HashBody(body []byte) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxhash.Sum64(body)))
}

func formatTime(t time.Time) string { return t.UTC().Format(timeLayout) }
