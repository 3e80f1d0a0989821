// Package receipt is the form of a receiver's answer to a sender: a transfer of
// one piece, with a JSON body, under a name that no receiver would land.
package receipt

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

const (
	// The name is sealed along with the body, so no piece can pass for a receipt.
	targetName = aggregator.StateFolder + "/receipt"
	version    = 1
)

// Partial is the outcome of a file of which only a part has landed, as when a table has
// refused some of its rows. Like every outcome but a landing, it keeps the source.
const Partial aggregator.Kind = "partial"

// Receipt says what became of a transfer.
type Receipt struct {
	Version    int             `json:"version"`
	TransferID string          `json:"-"`
	Outcome    aggregator.Kind `json:"outcome"`
	Name       string          `json:"name,omitempty"`
	// URL is where it landed, if that is in a store that the sender may reach too.
	URL        string     `json:"url,omitempty"`
	Checksum   string     `json:"checksum,omitempty"`
	Missing    string     `json:"missing,omitempty"`
	Reason     string     `json:"reason,omitempty"`
	ReasonCode fault.Code `json:"reasonCode,omitempty"`
}

// IsOwed reports whether a sender waits to hear of an outcome. Damage and a stall are
// not worth telling: the gap that goes with them is.
func IsOwed(outcome aggregator.Outcome) bool {
	isNews := outcome.Kind != aggregator.Damaged && outcome.Kind != aggregator.Stalled
	return isNews && outcome.Properties.ReplyTo != "" && outcome.Properties.TransferID != ""
}

// Piece returns an outcome's receipt, sealed if its transfer was.
func Piece(outcome aggregator.Outcome, url string, keys []seal.Key) (*message.Piece, error) {
	if outcome.Shortfall != "" {
		outcome.Kind = Partial
		outcome.Reason = outcome.Shortfall
		outcome.ReasonCode = string(fault.BadRows)
	}
	body, err := json.Marshal(Receipt{
		Version: version, Outcome: outcome.Kind, Name: outcome.Name, URL: url,
		Checksum: outcome.Checksum, Missing: outcome.Missing, Reason: outcome.Reason, ReasonCode: fault.Code(outcome.ReasonCode),
	})
	if err != nil {
		return nil, err
	}
	p := &message.Piece{
		TransferID: outcome.Properties.TransferID, PieceNumber: 1, TotalPieceCount: 1, TargetName: targetName, Priority: 1,
		StartTime: time.Now(), FormatVersion: message.FormatVersion, PieceHash: message.HashBody(body), Body: body,
	}
	if key, found := seal.Find(keys, outcome.KeyID); found {
		return p, new(seal.Sealer).Seal(p, key)
	}
	return p, nil
}

// Read checks a receipt. With keys, it takes an unsealed one only for a refusal,
// since a receiver that lacks the key has no other way to say so.
func Read(p *message.Piece, keys []seal.Key) (r Receipt, err error) {
	if err := p.Validate(); err != nil {
		return r, err
	}
	isUnproven := len(keys) > 0 && p.Sealing == ""
	if p.Sealing != "" {
		if _, err := new(seal.Sealer).Unseal(p, keys); err != nil {
			return r, err
		}
	}
	switch err := json.Unmarshal(p.Body, &r); {
	case err != nil || p.TargetName != targetName:
		return r, errors.New("it is no receipt")
	case r.Version != version:
		return r, fmt.Errorf("it has version %d: upgrade Piecewise on this end", r.Version)
	case isUnproven && r.Outcome != aggregator.Refused:
		return r, errors.New("it is not sealed, so it may be forged")
	case isUnproven:
		r.Reason += " (this receipt is not sealed, so it may be forged)"
	}
	r.TransferID = p.TransferID
	return r, nil
}
