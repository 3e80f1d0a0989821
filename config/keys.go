package config

import (
	"errors"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/seal"
)

// Partner names the sender that has the public keys in a file.
type Partner struct{ Name, Path string }

var (
	keyFile       = checked(func(path string) ([]seal.Key, error) { return seal.Load(path) })
	identityFile  = checked(func(path string) ([]*seal.Identity, error) { return seal.LoadIdentities(path) })
	publicKeyFile = checked(func(path string) ([]*seal.PublicKey, error) { return seal.LoadPublicKeys(path) })
)

func keyFileSetting(field *string) Setting {
	return single("key-file", field, keyFile, "", "seal the pieces with the first key in this `FILE`").asPath()
}

func identitySetting(field *string) Setting {
	return single("identity", field, identityFile, "", "sign the pieces with the private key in this `FILE`").asPath()
}

func recipientSetting(field *[]string) Setting {
	return list("recipient", field, publicKeyFile, "seal the pieces to the public key in this `FILE` (repeatable)").asPath()
}

func partnerSetting(field *[]Partner) Setting {
	setting := list("partner", field, partner, "take files signed with this public key, into the folder NAME: `NAME=FILE` (repeatable)")
	setting.isPairs = true
	return setting.asPath()
}

func partner(value string) (Partner, error) {
	name, path, found := strings.Cut(value, "=")
	if !found {
		return Partner{}, errors.New("write it as NAME=FILE, such as branch1=branch1.pub")
	}
	name = strings.TrimSpace(name)
	if err := pack.CheckPartnerName(name); err != nil {
		return Partner{}, err
	}
	path, err := publicKeyFile(path)
	return Partner{Name: name, Path: path}, err
}

func (s *Sender) keys() pack.SenderKeys {
	return pack.SenderKeys{SharedFile: s.KeyFile, IdentityFile: s.Identity, RecipientFiles: s.Recipients}
}

// KeyPaths lists every file that the sender reads keys from.
func (s *Sender) KeyPaths() []string { return s.keys().Paths() }

func (r *Receiver) keys() pack.ReceiverKeys {
	keys := pack.ReceiverKeys{SharedFiles: r.KeyFiles, IdentityFiles: r.Identities}
	for _, p := range r.Partners {
		keys.PartnerFiles = append(keys.PartnerFiles, pack.PartnerFile(p))
	}
	return keys
}

// KeyPaths lists every file that the receiver reads keys from.
func (r *Receiver) KeyPaths() []string { return r.keys().Paths() }
