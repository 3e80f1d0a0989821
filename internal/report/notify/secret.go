package notify

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const (
	secretPrefix = "whsec_"
	// minSecretSize is the least that Standard Webhooks allows, in bytes.
	minSecretSize = 24
)

func readSecret(path string) (*standardwebhooks.Webhook, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, option.Blame("secret-file", "", textfile.WithoutPath(err))
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(string(text)), secretPrefix))
	if err != nil || len(key) < minSecretSize {
		return nil, option.Errorf("secret-file", path, "it must hold %d bytes or more in base64, as from: openssl rand -base64 32", minSecretSize)
	}
	return standardwebhooks.NewWebhookRaw(key)
}

// makeSecret returns the file of a state folder's own secret, which it makes if there is none.
func makeSecret(folder string) (path string, err error) {
	path = filepath.Join(folder, "webhook.secret")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	key := make([]byte, 32)
	rand.Read(key)
	err = follow.WritePrivate(path, []byte(secretPrefix+base64.StdEncoding.EncodeToString(key)+"\n"), true)
	if errors.Is(err, fs.ErrExist) { // another sender was quicker
		return path, nil
	}
	return path, err
}
