package pack

import (
	"slices"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// pairs are the key pairs of one end.
type pairs struct {
	identities []*seal.Identity
	keyring    *seal.Keyring
	// recipients are a sender's.
	recipients []*seal.PublicKey
	// partners are a receiver's, and nil for a sender.
	partners *partners

	mutex sync.Mutex
	// envelopes are made when they are first needed, and last as long as the process.
	envelopes map[route]*seal.Envelope
}

// route has the ids of an envelope's sender and of its recipient, or "" for all of a sender's.
type route struct{ from, to string }

// partners has a receiver's list in the forms that it is searched in.
type partners struct {
	all   []seal.Partner
	byKey map[string]seal.Partner
	// keysOf has each partner's keys, by its name in lower case.
	keysOf map[string][]*seal.PublicKey
}

func receiverPairs(identities []*seal.Identity, list []seal.Partner) *pairs {
	known := &partners{all: list, byKey: map[string]seal.Partner{}, keysOf: map[string][]*seal.PublicKey{}}
	var signers []*seal.PublicKey
	for _, partner := range list {
		name := strings.ToLower(partner.Name)
		known.byKey[partner.Key.ID()] = partner
		known.keysOf[name] = append(known.keysOf[name], partner.Key)
		signers = append(signers, partner.Key)
	}
	for _, identity := range identities {
		signers = append(signers, identity.Public())
	}
	return &pairs{identities: identities, partners: known, keyring: seal.NewKeyring(identities, signers)}
}

// identity returns the one with an id, or else the first.
func (k *pairs) identity(id string) *seal.Identity {
	index := slices.IndexFunc(k.identities, func(i *seal.Identity) bool { return i.ID() == id })
	return k.identities[max(index, 0)]
}

func (k *pairs) envelope(from *seal.Identity, toID string, to ...*seal.PublicKey) (*seal.Envelope, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	way := route{from: from.ID(), to: toID}
	if envelope := k.envelopes[way]; envelope != nil {
		return envelope, nil
	}
	envelope, err := seal.NewEnvelope(from, to...)
	if err != nil {
		return nil, err
	}
	if k.envelopes == nil {
		k.envelopes = map[route]*seal.Envelope{}
	}
	k.envelopes[way] = envelope
	return envelope, nil
}

// sealToRecipients seals a sender's piece, and signs the file with its last.
func (k *pairs) sealToRecipients(sealer *seal.Sealer, p *message.Piece) error {
	from := k.identities[0]
	if p.IsLast() && !notice.Is(p) {
		if err := from.Sign(p); err != nil {
			return fault.Mark(fault.WrongKey, err)
		}
	}
	envelope, err := k.envelope(from, "", k.recipients...)
	if err != nil {
		return err
	}
	return sealer.SealIn(p, envelope)
}

func (k *pairs) sealTo(sealer *seal.Sealer, p *message.Piece, from *seal.Identity, to *seal.PublicKey) error {
	envelope, err := k.envelope(from, to.ID(), to)
	if err != nil {
		return err
	}
	return sealer.SealIn(p, envelope)
}

func (k *pairs) open(sealer *seal.Sealer, p *message.Piece) (Origin, error) {
	parties, err := sealer.OpenWith(p, k.keyring)
	if err != nil {
		return Origin{}, err
	}
	origin := Origin{KeyID: parties.From.ID(), IdentityID: parties.To.ID()}
	if k.partners == nil {
		return origin, nil
	}
	// What a receiver sets aside it seals to itself. That is still the partner's whose id it has.
	if k.identity(origin.KeyID).ID() == origin.KeyID {
		origin.KeyID = seal.OwnerOf(p.TransferID)
	}
	partner, isListed := k.partners.byKey[origin.KeyID]
	if !isListed {
		return Origin{}, notListed(origin.KeyID)
	}
	origin.Partner = partner.Name
	return origin, nil
}

func notListed(keyID string) error {
	return fault.Errorf(fault.WrongKey, "it is from the key %s, which no partner has, or which was revoked: if you trust that key, add it, then retry the transfer", keyID)
}
