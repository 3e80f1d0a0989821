package provenance

import (
	"encoding/json"
	"strings"

	"github.com/piecewise-mft/piecewise/message"
)

// Records describes a source whose records start with descriptor words.
type Records struct {
	// Format and Descriptor are the settings record-format and record-descriptor.
	Format     string `json:"piecewise.recordFormat,omitempty"`
	Descriptor string `json:"piecewise.recordDescriptor,omitempty"`
	// Encoding is that of the text in the records, if the sender named one. It is not
	// the SourceEncoding, since a receiver that knows no descriptor words would convert them too.
	Encoding string `json:"piecewise.recordEncoding,omitempty"`
}

const recordsPrefix = Prefix + "record"

// HasRecords reports whether a piece was cut by descriptor words.
func HasRecords(p *message.Piece) bool {
	return strings.EqualFold(p.TransferUnitType, message.UnitVariableRecords)
}

// RecordsOf returns the zero value unless the piece was cut by descriptor words.
func RecordsOf(p *message.Piece) (records Records) {
	if !HasRecords(p) || json.Unmarshal([]byte(p.FileInfo), &records) != nil {
		return Records{}
	}
	return records
}

// ReplaceIn returns a FileInfo with these records in place of any that it had.
func (r Records) ReplaceIn(fileInfo string) (string, error) {
	if r == (Records{}) && !strings.Contains(fileInfo, `"`+recordsPrefix) {
		return fileInfo, nil
	}
	all := map[string]string{}
	if fileInfo != "" {
		if err := json.Unmarshal([]byte(fileInfo), &all); err != nil {
			return "", err
		}
	}
	for key := range all {
		if strings.HasPrefix(key, recordsPrefix) {
			delete(all, key)
		}
	}
	own, _ := json.Marshal(r) // these have only strings
	_ = json.Unmarshal(own, &all)
	if len(all) == 0 {
		return "", nil
	}
	object, err := json.Marshal(all)
	return string(object), err
}
