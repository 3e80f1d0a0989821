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
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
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

// IsOwed reports whether an outcome gets a receipt. Damage and a stall get none, since
// the list of gaps that goes with them tells the sender what to do.
func IsOwed(outcome aggregator.Outcome) bool {
	if outcome.Kind == aggregator.Damaged || outcome.Kind == aggregator.Stalled {
		return false
	}
	return outcome.Properties.ReplyTo != "" && outcome.Properties.TransferID != ""
}

// Piece returns an outcome's receipt, sealed if its transfer was.
func Piece(outcome aggregator.Outcome, url string, keys pack.Keys) (*message.Piece, error) {
	r := Receipt{
		Version: version, Outcome: outcome.Kind, Name: outcome.Name, URL: url,
		Checksum: outcome.Checksum, Missing: outcome.Missing, Reason: outcome.Reason, ReasonCode: fault.Code(outcome.ReasonCode),
	}
	if outcome.Shortfall != "" {
		r.Outcome = Partial
		r.Reason = outcome.Shortfall
	}
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	p := message.Single(message.Piece{TransferID: outcome.Properties.TransferID, TargetName: targetName, StartTime: time.Now()}, body)
	if !keys.Has(outcome.KeyID) {
		return p, nil
	}
	return p, pack.NewPacker(keys).Pack(p, pack.Options{KeyID: outcome.KeyID})
}

// Read checks a receipt. With keys, it takes an unsealed one only for a refusal,
// since a receiver that lacks the key has no other way to say so.
func Read(p *message.Piece, keys pack.Keys) (r Receipt, err error) {
	isUnproven := !keys.IsEmpty() && p.Sealing == ""
	if isUnproven {
		keys = pack.Keys{}
	}
	in, err := pack.NewUnpacker(keys).Unpack(p)
	if fault.CodeOf(err) == fault.WrongKey {
		return r, fmt.Errorf("%w (see %s)", err, optionname.Of("key-file"))
	} else if err != nil {
		return r, err
	}
	err = json.Unmarshal(in.Content, &r)
	switch {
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
