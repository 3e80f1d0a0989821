package seal

import (
	"crypto/ed25519"
	"crypto/hpke"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/message"
)

// MaxRecipients limits an envelope, which grows by 1,192 bytes a piece with each.
const MaxRecipients = 64

const (
	encapsulatedSize = 1120
	// A slot is a recipient's id, and the envelope's secret sealed to it.
	slotSize = idSize + encapsulatedSize + secretSize + tagSize
	// The slots follow the signer's id and their number.
	slotsStart = idSize + 1

	// A Keyring forgets what it has opened once it holds this many bytes of envelopes.
	keyringMemory = 2 << 20
)

// Envelope is a random secret, sealed to each recipient and signed by the sender. Making
// and opening one is slow, so make it once, for any number of pieces and transfers. Every piece
// carries it, so that each can be opened alone. It is safe for concurrent use.
type Envelope struct{ wrapping *wrapping }

// NewEnvelope returns an envelope from a sender to some recipients.
func NewEnvelope(from *Identity, to ...*PublicKey) (*Envelope, error) {
	if len(to) == 0 || len(to) > MaxRecipients {
		return nil, fmt.Errorf("a piece is sealed to 1 to %d public keys, not %d", MaxRecipients, len(to))
	}
	secret := NewKey()
	w := &wrapping{scheme: PairScheme, secret: secret[:]}
	w.front = append(slices.Clone(from.public.id[:]), byte(len(to)))
	for _, recipient := range to {
		slot, tagSecret, err := sealSlot(secret[:], from.public, recipient)
		if err != nil {
			return nil, fmt.Errorf("sealing to the key %s: %w", recipient.ID(), err)
		}
		w.front = append(w.front, slot...)
		// All recipients know the secret, so it cannot tell the sender from one of them.
		// A tag under a secret that only one of them shares with the sender can.
		if len(to) > 1 {
			w.tagSecrets = append(w.tagSecrets, tagSecret)
		}
	}
	w.front = append(w.front, ed25519.Sign(from.signing, signedPart(w.front))...)
	return &Envelope{w}, nil
}

func signedPart(unsigned []byte) []byte { return append([]byte(PairScheme+" envelope "), unsigned...) }

// slotInfo ties a slot to its sender, so that nobody can sign another's pieces as their own.
func slotInfo(from *PublicKey) []byte { return append([]byte(PairScheme+" from "), from.encoded...) }

const tagSecretLabel = PairScheme + " tag secret"

func sealSlot(secret []byte, from, to *PublicKey) (slot, tagSecret []byte, err error) {
	encapsulated, sender, err := hpke.NewSender(to.sealing, hpke.HKDFSHA256(), hpke.AES256GCM(), slotInfo(from))
	if err != nil {
		return nil, nil, err
	}
	sealed, err := sender.Seal(nil, secret)
	if err != nil {
		return nil, nil, err
	}
	tagSecret, err = sender.Export(tagSecretLabel, secretSize)
	return slices.Concat(to.id[:], encapsulated, sealed), tagSecret, err
}

func openSlot(slot []byte, from *PublicKey, to *Identity) (secret, tagSecret []byte, err error) {
	encapsulated := slot[idSize:][:encapsulatedSize]
	recipient, err := hpke.NewRecipient(encapsulated, to.opening, hpke.HKDFSHA256(), hpke.AES256GCM(), slotInfo(from))
	if err != nil {
		return nil, nil, err
	}
	if secret, err = recipient.Open(nil, slot[idSize+encapsulatedSize:]); err != nil {
		return nil, nil, err
	}
	tagSecret, err = recipient.Export(tagSecretLabel, secretSize)
	return secret, tagSecret, err
}

// SealIn is Seal with key pairs. Call [Identity.Sign] for a transfer's last piece first.
func (s *Sealer) SealIn(p *message.Piece, envelope *Envelope) error {
	return s.wrap(p, *envelope.wrapping)
}

// Keyring has the private keys of one end, and the public keys of those whose pieces it
// takes. It remembers the envelopes that it has opened, and is safe for concurrent use.
type Keyring struct {
	identities map[[idSize]byte]*Identity
	senders    map[[idSize]byte]*PublicKey

	mutex      sync.Mutex
	opened     map[string]*openedEnvelope
	openedSize int
}

// Parties are the key that signed a piece, and the one that opened it.
type Parties struct {
	From *PublicKey
	To   *Identity
}

type openedEnvelope struct {
	Parties
	secret, tagSecret []byte
	// slot is our place among the recipients.
	slot int
}

// NewKeyring returns a keyring that opens what one of the senders has sealed to one of the identities.
func NewKeyring(identities []*Identity, senders []*PublicKey) *Keyring {
	k := &Keyring{identities: map[[idSize]byte]*Identity{}, senders: map[[idSize]byte]*PublicKey{}, opened: map[string]*openedEnvelope{}}
	for _, identity := range identities {
		k.identities[identity.public.id] = identity
	}
	for _, sender := range senders {
		k.senders[sender.id] = sender
	}
	return k
}

// OpenWith undoes SealIn, as Open does Seal.
func (s *Sealer) OpenWith(p *message.Piece, keyring *Keyring) (Parties, error) {
	switch err := checkScheme(p); {
	case err != nil:
		return Parties{}, err
	case p.Sealing != PairScheme:
		return Parties{}, errNoSharedKey
	}
	envelope, salted, tags := split(p.Body)
	if envelope == nil {
		return Parties{}, errForged
	}
	opened, err := keyring.open(envelope)
	if err != nil {
		return Parties{}, err
	}
	if err := opened.checkTag(salted, tags); err != nil {
		return Parties{}, err
	}
	if err := s.unwrap(p, opened.secret, salted); err != nil {
		return Parties{}, err
	}
	return opened.Parties, nil
}

// split returns the parts of a sealed body, or nil if it is too short for them.
func split(body []byte) (envelope, salted, tags []byte) {
	if len(body) < slotsStart {
		return nil, nil, nil
	}
	recipients := int(body[idSize])
	saltStart := slotsStart + recipients*slotSize + ed25519.SignatureSize
	tagsStart := len(body)
	if recipients > 1 {
		tagsStart -= recipients * tagSize
	}
	if tagsStart < saltStart+saltSize {
		return nil, nil, nil
	}
	return body[:saltStart], body[saltStart:tagsStart], body[tagsStart:]
}

func (e *openedEnvelope) checkTag(salted, tags []byte) error {
	if len(tags) == 0 {
		return nil // the signed envelope has one recipient
	}
	tagger, err := tagCipher(e.tagSecret, salted[:saltSize])
	if err != nil {
		return err
	}
	if _, err := tagger.Open(nil, zeroNonce[:], tags[e.slot*tagSize:][:tagSize], salted[saltSize:]); err != nil {
		return errForged
	}
	return nil
}

func (k *Keyring) open(envelope []byte) (*openedEnvelope, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if opened := k.opened[string(envelope)]; opened != nil {
		return opened, nil
	}
	opened, err := k.openAnew(envelope)
	if err != nil {
		return nil, err
	}
	if k.openedSize > keyringMemory {
		clear(k.opened)
		k.openedSize = 0
	}
	k.opened[string(envelope)] = opened
	k.openedSize += len(envelope)
	return opened, nil
}

func (k *Keyring) openAnew(envelope []byte) (*openedEnvelope, error) {
	from := k.senders[[idSize]byte(envelope)]
	if from == nil {
		return nil, fmt.Errorf("%w: the piece names the key %x as its signer, which is unknown here or was revoked; if you trust that key, add it, then retry the transfer",
			ErrUnknownKey, envelope[:idSize])
	}
	unsigned := envelope[:len(envelope)-ed25519.SignatureSize]
	if !ed25519.Verify(from.verifying, signedPart(unsigned), envelope[len(unsigned):]) {
		return nil, errForged
	}
	var others []string
	for slot := range slices.Chunk(unsigned[slotsStart:], slotSize) {
		to := k.identities[[idSize]byte(slot)]
		if to == nil {
			others = append(others, fmt.Sprintf("%x", slot[:idSize]))
			continue
		}
		secret, tagSecret, err := openSlot(slot, from, to)
		if err != nil {
			return nil, errForged
		}
		return &openedEnvelope{Parties: Parties{From: from, To: to}, secret: secret, tagSecret: tagSecret, slot: len(others)}, nil
	}
	return nil, fmt.Errorf("%w: the key %s has sealed the piece to %.200s, and not to this end; give its sender this end's public key, and have it sent again",
		ErrUnknownKey, from.ID(), strings.Join(others, ", "))
}
