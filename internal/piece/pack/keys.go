package pack

import (
	"errors"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Keys are those of one end. Other packages know a key only by its id, so a new kind
// of key is added here. The zero value has none. Keys are safe for concurrent use.
type Keys struct {
	shared    []seal.Key
	sharedIDs []string
	pairs     *pairs // nil without an identity
}

// LoadKeys returns some shared keys, followed by those in some files.
func LoadKeys(keys []seal.Key, files ...string) (Keys, error) {
	loaded, err := seal.Load(files...)
	if err != nil {
		return Keys{}, err
	}
	all := Keys{shared: slices.Concat(keys, loaded)}
	for _, key := range all.shared {
		if key == (seal.Key{}) {
			return Keys{}, errors.New("a key is all zeros, which is no secret: make one with seal.NewKey")
		}
		all.sharedIDs = append(all.sharedIDs, key.ID())
	}
	return all, nil
}

// IsEmpty reports whether there is no key. An end that has one takes only sealed pieces.
func (k Keys) IsEmpty() bool { return len(k.shared) == 0 && k.pairs == nil }

// IsShared reports whether a shared key has this id.
func (k Keys) IsShared(id string) bool { return slices.Contains(k.sharedIDs, id) }

// First returns the id of the key that a sender seals with, or "" if there is none.
func (k Keys) First() string {
	switch {
	case len(k.shared) > 0:
		return k.sharedIDs[0]
	case k.pairs != nil:
		return k.pairs.identities[0].ID()
	}
	return ""
}

// Recipients returns the ids of the keys that a sender seals to, as one text.
func (k Keys) Recipients() string {
	if k.pairs == nil {
		return ""
	}
	var ids []string
	for _, key := range k.pairs.recipients {
		ids = append(ids, key.ID())
	}
	return strings.Join(ids, " ")
}

// NewTransferID returns the id for a sender's new transfer.
func (k Keys) NewTransferID(template *message.Piece) string {
	switch {
	case k.pairs != nil:
		return k.pairs.identities[0].NewTransferID()
	case len(k.shared) > 0:
		return seal.NewTransferID()
	}
	return template.NewTransferID()
}

// Shared returns the shared keys in the form that the public packages take.
func (k Keys) Shared() []seal.Key { return k.shared }

// Identities returns the private keys in the form that the public packages take.
func (k Keys) Identities() []*seal.Identity {
	if k.pairs == nil {
		return nil
	}
	return k.pairs.identities
}

func (k Keys) sharedKey(id string) (seal.Key, error) {
	index := slices.Index(k.sharedIDs, id)
	if index < 0 {
		return seal.Key{}, fault.Errorf(fault.WrongKey, "this end lacks the key %s", id)
	}
	return k.shared[index], nil
}

// Origin says who has sealed a piece. Its zero value is that of a piece that is not sealed.
type Origin struct {
	// KeyID names the shared key, or the key pair that signed.
	KeyID string
	// IdentityID names the key pair of this end that the piece is sealed to, if any.
	IdentityID string
	// Partner is a receiver's name for the signer.
	Partner string
}

// open replaces a piece with what is sealed in it.
func (k Keys) open(sealer *seal.Sealer, p *message.Piece) (Origin, error) {
	if p.Sealing == seal.PairScheme && k.pairs != nil {
		return k.pairs.open(sealer, p)
	}
	key, err := sealer.Open(p, k.shared)
	if err != nil {
		return Origin{}, err
	}
	return Origin{KeyID: k.sharedIDs[slices.Index(k.shared, key)]}, nil
}

// markUnopened makes a fault of an error of open.
func markUnopened(err error) error {
	switch {
	case errors.Is(err, seal.ErrNotSealed), errors.Is(err, seal.ErrUnknownKey):
		return fault.Mark(fault.WrongKey, err)
	case errors.Is(err, seal.ErrUnknownScheme):
		return fault.Mark(fault.Unsupported, err)
	}
	return markInvalid(err)
}
