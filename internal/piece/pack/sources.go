package pack

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/seal"
)

// SenderKeys say where a sender's keys are. It has shared keys, or an identity and recipients.
type SenderKeys struct {
	Shared         []seal.Key
	SharedFile     string
	Identity       *seal.Identity
	IdentityFile   string
	Recipients     []*seal.PublicKey
	RecipientFiles []string
}

// Paths lists the files.
func (s SenderKeys) Paths() []string { return slices.Concat(s.Secrets(), s.RecipientFiles) }

// Secrets lists the files that must never be sent.
func (s SenderKeys) Secrets() []string {
	return slices.Concat(given(s.SharedFile), given(s.IdentityFile))
}

func given[T comparable](value T) []T {
	var none T
	if value == none {
		return nil
	}
	return []T{value}
}

// HasIdentity reports whether the sender signs.
func (s SenderKeys) HasIdentity() bool { return s.Identity != nil || s.IdentityFile != "" }

// Validate checks that the kinds of key go together. It reads no file.
func (s SenderKeys) Validate() error {
	hasRecipients := len(s.Recipients)+len(s.RecipientFiles) > 0
	hasShared := len(s.Shared) > 0 || s.SharedFile != ""
	switch {
	case !s.HasIdentity() && !hasRecipients:
		return nil
	case hasShared:
		return option.Errorf("key-file", "", "pieces are sealed with a shared key or with key pairs: drop it, or %s and %s",
			optionname.Of("identity"), optionname.Of("recipient"))
	}
	return errors.Join(
		option.Require("identity", s.HasIdentity(), "this sender's private key, which signs the pieces"),
		option.Require("recipient", hasRecipients, "the receiver's public key, which the pieces are sealed to"),
	)
}

// Load reads the keys. The first shared key or identity seals, and all of them open receipts.
func (s SenderKeys) Load() (Keys, error) {
	if err := s.Validate(); err != nil {
		return Keys{}, err
	}
	if !s.HasIdentity() {
		return loadShared(s.Shared, given(s.SharedFile))
	}
	identities, err := loadIdentities(given(s.Identity), given(s.IdentityFile))
	if err != nil {
		return Keys{}, err
	}
	recipients, err := loadRecipients(s.Recipients, s.RecipientFiles)
	if err != nil {
		return Keys{}, option.Blame("recipient", "", err)
	}
	return Keys{pairs: &pairs{identities: identities, recipients: recipients, keyring: seal.NewKeyring(identities, recipients)}}, nil
}

var errNilKey = errors.New("a key is nil")

// loadRecipients returns each key once, in the order of their ids.
func loadRecipients(keys []*seal.PublicKey, files []string) ([]*seal.PublicKey, error) {
	loaded, err := seal.LoadPublicKeys(files...)
	if err != nil {
		return nil, err
	}
	if slices.Contains(keys, nil) {
		return nil, errNilKey
	}
	all := slices.Concat(keys, loaded)
	slices.SortFunc(all, func(a, b *seal.PublicKey) int { return strings.Compare(a.ID(), b.ID()) })
	all = slices.CompactFunc(all, func(a, b *seal.PublicKey) bool { return a.String() == b.String() })
	if len(all) > seal.MaxRecipients {
		return nil, fmt.Errorf("there are %d keys, and the limit is %d: use several senders", len(all), seal.MaxRecipients)
	}
	return all, nil
}

// ReceiverKeys say where a receiver's keys are. It may have both kinds.
type ReceiverKeys struct {
	Shared        []seal.Key
	SharedFiles   []string
	Identities    []*seal.Identity
	IdentityFiles []string
	Partners      []seal.Partner
	PartnerFiles  []PartnerFile
}

// PartnerFile is a file that holds public keys of a partner.
type PartnerFile struct{ Name, Path string }

// Paths lists the files.
func (r ReceiverKeys) Paths() []string {
	paths := slices.Concat(r.SharedFiles, r.IdentityFiles)
	for _, file := range r.PartnerFiles {
		paths = append(paths, file.Path)
	}
	return paths
}

// Load reads the keys. An identity needs no partner, since the last one can be revoked too.
func (r ReceiverKeys) Load() (Keys, error) {
	keys, err := loadShared(r.Shared, r.SharedFiles)
	if err != nil {
		return Keys{}, err
	}
	identities, err := loadIdentities(r.Identities, r.IdentityFiles)
	if err != nil {
		return Keys{}, err
	}
	if len(identities) == 0 {
		hasPartners := len(r.Partners)+len(r.PartnerFiles) > 0
		return keys, option.Require("identity", !hasPartners, "this receiver's private key, which its partners seal their pieces to")
	}
	partners, err := r.loadPartners()
	if err != nil {
		return Keys{}, option.Blame("partner", "", err)
	}
	keys.pairs = receiverPairs(identities, partners)
	return keys, nil
}

func (r ReceiverKeys) loadPartners() ([]seal.Partner, error) {
	partners := slices.Clone(r.Partners)
	for _, file := range r.PartnerFiles {
		keys, err := seal.LoadPublicKeys(file.Path)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			partners = append(partners, seal.Partner{Name: file.Name, Key: key})
		}
	}
	return partners, checkPartners(partners)
}

// checkPartners makes sure that each key leads to one partner, and each partner to a folder of its own.
func checkPartners(partners []seal.Partner) error {
	byKey := map[string]string{}
	byFolder := map[string]string{}
	for _, partner := range partners {
		if err := CheckPartnerName(partner.Name); err != nil {
			return err
		}
		if partner.Key == nil {
			return errNilKey
		}
		id := partner.Key.ID()
		folder := strings.ToLower(partner.Name)
		if other, found := byKey[id]; found && other != partner.Name {
			return fmt.Errorf("%s and %s both have the key %s: give each partner a key pair of its own", other, partner.Name, id)
		}
		if other, found := byFolder[folder]; found && other != partner.Name {
			return fmt.Errorf("%s and %s differ only in letter case, and would share a folder on some disks: rename one", other, partner.Name)
		}
		byKey[id] = partner.Name
		byFolder[folder] = partner.Name
	}
	return nil
}

var partnerName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?$`)

// CheckPartnerName takes the names that are one folder on every system.
func CheckPartnerName(name string) error {
	if !partnerName.MatchString(name) {
		return fmt.Errorf("the name %.80q is also that of a folder: use up to 64 letters and digits of ASCII, with . _ or - between them", name)
	}
	return nil
}

func loadShared(keys []seal.Key, files []string) (Keys, error) {
	loaded, err := LoadKeys(keys, files...)
	if err != nil {
		return Keys{}, option.Blame("key-file", "", err)
	}
	return loaded, nil
}

func loadIdentities(identities []*seal.Identity, files []string) ([]*seal.Identity, error) {
	loaded, err := seal.LoadIdentities(files...)
	if slices.Contains(identities, nil) {
		err = errNilKey
	}
	if err != nil {
		return nil, option.Blame("identity", "", err)
	}
	return slices.Concat(identities, loaded), nil
}
