// Package events writes what agents did, as JSON, to a file or a queue.
package events

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Event is one line of the event log.
type Event struct {
	Event string `json:"event"`
	// ID is the same for an event that is written twice.
	ID                string               `json:"id"`
	Time              time.Time            `json:"time"`
	TransferID        string               `json:"transferId,omitempty"`
	TargetName        string               `json:"targetName,omitempty"`
	SourceHost        string               `json:"sourceHost,omitempty"`
	KeyID             string               `json:"keyId,omitempty"`
	Queue             string               `json:"queue,omitempty"`
	SourceFileInfo    *expression.FileInfo `json:"sourceFileInfo,omitempty"`
	TargetFileInfo    *Target              `json:"targetFileInfo,omitempty"`
	Checksum          string               `json:"checksum,omitempty"`
	ChecksumAlgorithm string               `json:"checksumAlgorithm,omitempty"`
	Reason            string               `json:"reason,omitempty"`
	Missing           string               `json:"missing,omitempty"`
	Details           map[string]Detail    `json:"details,omitempty"`
}

// Target says where a file went.
type Target struct {
	Path     string `json:"path"`
	Filename string `json:"filename"`
	Size     int64  `json:"size"`
}

// Detail is written as a number if it is one.
type Detail string

// MarshalJSON implements json.Marshaler.
func (d Detail) MarshalJSON() ([]byte, error) {
	if number, err := strconv.ParseInt(string(d), 10, 64); err == nil && strconv.FormatInt(number, 10) == string(d) {
		return []byte(d), nil
	}
	return json.Marshal(string(d))
}
