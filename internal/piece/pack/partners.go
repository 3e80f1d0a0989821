package pack

import (
	"errors"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// What a receiver asks about its partners.

func (k Keys) partners() partners {
	if k.pairs == nil || k.pairs.partners == nil {
		return partners{}
	}
	return *k.pairs.partners
}

// Partners returns the list in the form that the public packages take.
func (k Keys) Partners() []seal.Partner { return k.partners().all }

// PartnerOf returns the name of the partner that has a key, or "".
func (k Keys) PartnerOf(keyID string) string { return k.partners().byKey[keyID].Name }

// IsPartner reports whether a partner has this name, in any letter case.
func (k Keys) IsPartner(name string) bool { return k.partners().keysOf[strings.ToLower(name)] != nil }

// MayUse reports whether a TransferId is for a partner to use, or with "" for a sender
// that is none. A partner's ids start with that of one of its keys.
func (k Keys) MayUse(partner, transferID string) bool {
	return k.PartnerOf(seal.OwnerOf(transferID)) == partner
}

// CheckClaims refuses an opened piece that passes for another partner's, by its id or its host.
func (k Keys) CheckClaims(origin Origin, p *message.Piece) error {
	sender := "a sender that is no partner"
	if origin.Partner != "" {
		sender = "the partner " + origin.Partner
	}
	if !k.MayUse(origin.Partner, p.TransferID) {
		return fault.Errorf(fault.WrongKey, "it is from %s, and its TransferId belongs to a key that this sender does not have here: send the file again", sender)
	}
	if k.IsPartner(p.SourceHost) && !strings.EqualFold(p.SourceHost, origin.Partner) {
		return fault.Errorf(fault.WrongKey, "it is from %s, but gives its host as %q, which is the name of another partner", sender, p.SourceHost)
	}
	return nil
}

// CheckSigned refuses a partner's whole transfer unless keys that the partner still has began and signed it.
func (k Keys) CheckSigned(origin Origin, head *message.Piece) error {
	if k.PartnerOf(origin.KeyID) != origin.Partner {
		return notListed(origin.KeyID)
	}
	err := seal.CheckSignature(head, k.partners().keysOf[strings.ToLower(origin.Partner)])
	if errors.Is(err, seal.ErrUnknownKey) {
		return fault.Errorf(fault.WrongKey, "%w, which is not that of %s, or was revoked", err, origin.Partner)
	}
	return fault.Mark(fault.BadPiece, err)
}

// Confirm returns the proof that a partner's transfer has landed, signed with the key that it was sealed to.
func (k Keys) Confirm(origin Origin, head *message.Piece, landedAs string, landedAt time.Time) (string, error) {
	if k.pairs == nil {
		return "", errors.New("this end has no private key")
	}
	return k.pairs.identity(origin.IdentityID).Confirm(head, landedAs, landedAt)
}

// CheckProof checks, for a sender, the proof that came with a receipt, and returns what it says.
func (k Keys) CheckProof(text string) (*seal.Proof, error) {
	proof, err := seal.ParseProof(text)
	if err != nil {
		return nil, err
	}
	var own []*seal.PublicKey
	for _, identity := range k.pairs.identities {
		own = append(own, identity.Public())
	}
	// A transfer may have been signed with a key that its sender has replaced since.
	if err := proof.CheckSender(own); err != nil && !errors.Is(err, seal.ErrUnknownKey) {
		return nil, err
	}
	return proof, proof.CheckReceiver(k.pairs.recipients)
}
