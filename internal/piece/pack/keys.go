package pack

import (
	"errors"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Keys are the secrets of one end. Other packages know a key only by its id, so a new kind
// of key is added here. The zero value has none. Keys are safe for concurrent use.
type Keys struct {
	shared []seal.Key
	ids    []string
}

// LoadKeys returns some keys, followed by those in some files.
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
		all.ids = append(all.ids, key.ID())
	}
	return all, nil
}

// IsEmpty reports whether there is no key. An end that has one takes only sealed pieces.
func (k Keys) IsEmpty() bool { return len(k.ids) == 0 }

// Has reports whether a key has this id.
func (k Keys) Has(id string) bool { return slices.Contains(k.ids, id) }

// First returns the id of the key that a sender seals with, or "" if there is none.
func (k Keys) First() string {
	if k.IsEmpty() {
		return ""
	}
	return k.ids[0]
}

// Shared returns the keys in the form that the public packages take.
func (k Keys) Shared() []seal.Key { return k.shared }

// sealer is one way of sealing, for one goroutine.
type sealer interface {
	Seal(p *message.Piece, keyID string) error
	// Overhead is how many bytes Seal adds to a body.
	Overhead() int
}

// opener undoes what a sealer did, for one goroutine. Its errors are faults.
type opener interface {
	Open(p *message.Piece) (keyID string, err error)
}

func (k Keys) sealer() sealer { return &sharedKeys{keys: k} }

func (k Keys) opener() opener { return &sharedKeys{keys: k} }

// sharedKeys seals and opens with keys that both ends hold.
type sharedKeys struct {
	keys   Keys
	sealer seal.Sealer
}

func (s *sharedKeys) Overhead() int { return seal.Overhead }

func (s *sharedKeys) Seal(p *message.Piece, keyID string) error {
	index := slices.Index(s.keys.ids, keyID)
	if index < 0 {
		return fault.Errorf(fault.WrongKey, "this end lacks the key %s", keyID)
	}
	return s.sealer.Seal(p, s.keys.shared[index])
}

func (s *sharedKeys) Open(p *message.Piece) (keyID string, err error) {
	key, err := s.sealer.Open(p, s.keys.shared)
	switch {
	case err == nil:
		return s.keys.ids[slices.Index(s.keys.shared, key)], nil
	case errors.Is(err, seal.ErrNotSealed), errors.Is(err, seal.ErrUnknownKey):
		return "", fault.Mark(fault.WrongKey, err)
	case errors.Is(err, seal.ErrUnknownScheme):
		return "", fault.Mark(fault.Unsupported, err)
	}
	return "", markInvalid(err)
}
