package message

import (
	"maps"
	"slices"
)

const pieceSizeName = "PieceSize"

// presence says when a property that has its zero value is written.
type presence int

const (
	whenSet  presence = iota
	whenCut           // on every piece that says how it was cut
	always            // on every piece
	required          // on every piece, and a piece without it is invalid
)

// property binds a name on the wire to a field of one piece.
type property struct {
	name     string
	presence presence
	field    field
}

// propertyCount lets the list of properties stay on the stack.
const propertyCount = 30

func (p *Piece) properties() [propertyCount]property {
	return [...]property{
		{"TransferId", required, (*text)(&p.TransferID)},
		{"PieceNumber", required, (*integer)(&p.PieceNumber)},
		{"TotalPieceCount", required, (*integer)(&p.TotalPieceCount)},
		{"TargetName", required, (*text)(&p.TargetName)},
		{"Priority", always, (*integer)(&p.Priority)},
		{"StartTime", whenSet, (*instant)(&p.StartTime)},
		{"SourceName", whenSet, (*text)(&p.SourceName)},
		{"SourceHost", whenSet, (*text)(&p.SourceHost)},
		{"TargetHostSystem", whenCut, (*text)(&p.TargetHostSystem)},
		{"TransferUnitType", whenSet, (*text)(&p.TransferUnitType)},
		{"TransferUnitCount", whenCut, (*integer)(&p.TransferUnitCount)},
		{"RecordLength", whenCut, (*integer)(&p.RecordLength)},
		{"SourceRecordSeparator", whenSet, (*text)(&p.SourceRecordSeparator)},
		{"SourceEncoding", whenSet, (*text)(&p.SourceEncoding)},
		{"BinaryIndicator", whenCut, (*boolean)(&p.BinaryIndicator)},
		{"RepeatedHeaderSize", whenSet, (*integer)(&p.RepeatedHeaderSize)},
		{"FormatVersion", whenSet, (*integer)(&p.FormatVersion)},
		{"PieceHash", whenSet, (*text)(&p.PieceHash)},
		{"ChecksumAlgorithm", whenSet, (*text)(&p.ChecksumAlgorithm)},
		{"Checksum", whenSet, (*text)(&p.Checksum)},
		{"FileSize", whenSet, optionalInteger{&p.FileSize}},
		{"Permissions", whenSet, (*text)(&p.Permissions)},
		{"ModTime", whenSet, (*instant)(&p.ModTime)},
		{"Owner", whenSet, (*text)(&p.Owner)},
		{"Group", whenSet, (*text)(&p.Group)},
		{"FileInfo", whenSet, (*text)(&p.FileInfo)},
		{"Compression", whenSet, (*text)(&p.Compression)},
		{"Sealing", whenSet, (*text)(&p.Sealing)},
		{"Delta", whenSet, (*text)(&p.Delta)},
		{"ReplyTo", whenSet, (*text)(&p.ReplyTo)},
	}
}

// reservedNames are the format's own, sorted, and positions has the place of each
// in Piece.properties. PieceSize has none.
var reservedNames, positions = func() (sorted []string, positions []int) {
	var names []string
	for _, property := range new(Piece).properties() {
		names = append(names, property.name)
	}
	sorted = slices.Concat(names, []string{pieceSizeName})
	slices.Sort(sorted)
	for _, name := range sorted {
		positions = append(positions, slices.Index(names, name))
	}
	return sorted, positions
}()

// IsReserved reports whether name is one of the format's own properties.
func IsReserved(name string) bool { return slices.Contains(reservedNames, name) }

// carries reports whether a property is written.
func (p *Piece) carries(property property) bool {
	describesCut := property.presence == whenCut && p.TransferUnitType != ""
	wanted := property.field.isSet() || property.presence >= always || describesCut
	return wanted && !slices.Contains(p.lacks, property.name)
}

// Properties returns a new map of every property by its name on the wire.
// The format's own values are string, int64 or bool.
func (p *Piece) Properties() map[string]any {
	values := make(map[string]any, propertyCount)
	for _, property := range p.properties() {
		if p.carries(property) {
			values[property.name] = property.field.get()
		}
	}
	values[pieceSizeName] = int64(len(p.Body))
	maps.Copy(values, p.Extra)
	return values
}

// FromProperties builds a piece from properties and a body as they arrived.
// It takes ownership of both and refuses nothing: call [Piece.Validate].
func FromProperties(values map[string]any, body []byte) *Piece {
	p := fromProperties(values, int64(len(body)))
	p.Body = body
	return p
}

func fromProperties(values map[string]any, bodySize int64) *Piece {
	p := new(Piece)
	for _, property := range p.properties() {
		value := values[property.name]
		if value == nil && property.presence == required {
			p.lacks = append(p.lacks, property.name)
		}
		fits := value == nil || property.field.set(value)
		if fits {
			delete(values, property.name)
		}
	}
	// A PieceSize that is wrong stays in Extra, where Validate finds it.
	var size integer
	claimed := values[pieceSizeName]
	isNumber := size.set(claimed)
	if claimed == nil || (isNumber && int64(size) == bodySize) {
		delete(values, pieceSizeName)
	}
	if len(values) > 0 {
		p.Extra = values
	}
	return p
}
