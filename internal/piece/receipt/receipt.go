// Package receipt is the form of a receiver's answer to a sender: a transfer of
// one piece, with a JSON body, under a name that no receiver would land.
package receipt

import (
	"bytes"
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
	// A sealed receipt is padded to a multiple of this, so that its size does not give away a name's.
	paddingUnit = 1024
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
	// Proof is that of a landing between key pairs. Read has checked it.
	Proof string `json:"proof,omitempty"`
	// IsBase says that the file has landed so that its next version can come as a delta.
	IsBase bool `json:"base,omitempty"`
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
		Version: version, TransferID: outcome.Properties.TransferID, Outcome: outcome.Kind, Name: outcome.Name, URL: url, Proof: outcome.Proof,
		Checksum: outcome.Checksum, Missing: outcome.Missing, Reason: outcome.Reason, ReasonCode: fault.Code(outcome.ReasonCode), IsBase: outcome.IsBase,
	}
	if outcome.Shortfall != "" {
		r.Outcome = Partial
		r.Reason = outcome.Shortfall
	}
	if outcome.KeyID == "" {
		return r.piece(1)
	}
	p, err := r.piece(paddingUnit)
	if err != nil {
		return nil, err
	}
	err = keys.SealAnswer(p, pack.Origin{KeyID: outcome.KeyID, IdentityID: outcome.IdentityID})
	if fault.CodeOf(err) != fault.WrongKey || outcome.Kind != aggregator.Refused {
		return p, err
	}
	// It cannot be sealed, so it must not tell the carrier anything of the file.
	r.Reason = "the receiver no longer has the key " + outcome.KeyID
	return r.piece(1)
}

// piece pads the body with blanks, to a multiple of some bytes.
func (r Receipt) piece(unit int) (*message.Piece, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	body = append(body, bytes.Repeat([]byte(" "), (unit-len(body)%unit)%unit)...)
	return message.Single(message.Piece{TransferID: r.TransferID, TargetName: targetName, StartTime: time.Now()}, body), nil
}

// Read checks a receipt. With keys, it takes an unsealed one only for a refusal,
// since a receiver that lacks the key has no other way to say so.
func Read(p *message.Piece, keys pack.Keys) (r Receipt, err error) {
	keyOption := "key-file"
	if len(keys.Identities()) > 0 {
		keyOption = "recipient"
	}
	isUnproven := !keys.IsEmpty() && p.Sealing == ""
	if isUnproven {
		keys = pack.Keys{}
	}
	in, err := pack.NewUnpacker(keys).Unpack(p)
	if fault.CodeOf(err) == fault.WrongKey {
		return r, fmt.Errorf("%w (see %s)", err, optionname.Of(keyOption))
	} else if err != nil {
		return r, err
	}
	err = json.Unmarshal(in.Content, &r)
	switch {
	case err != nil || in.TargetName != targetName:
		return r, errors.New("it is no receipt")
	case r.Version != version:
		return r, fmt.Errorf("it has version %d: upgrade Piecewise on this end", r.Version)
	case isUnproven && r.Outcome != aggregator.Refused:
		return r, errors.New("it is not sealed, so it may be forged")
	case isUnproven:
		r.Reason += " (this receipt is not sealed, so it may be forged)"
	}
	r.TransferID = in.TransferID
	if in.IdentityID == "" || r.Outcome != aggregator.Landed {
		r.Proof = ""
		return r, nil
	}
	return r, r.checkProof(keys, in.KeyID)
}

// checkProof makes sure that a source never goes on a receipt that its receiver could deny.
func (r Receipt) checkProof(keys pack.Keys, signerID string) error {
	proof, err := keys.CheckProof(r.Proof)
	if err != nil {
		return fmt.Errorf("it has no sound proof: %w", err)
	}
	if proof.ReceiverID != signerID || proof.TransferID != r.TransferID || proof.Checksum != r.Checksum {
		return errors.New("its proof is that of another delivery")
	}
	return nil
}
