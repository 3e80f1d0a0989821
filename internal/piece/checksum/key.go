package checksum

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Key condenses some texts into 32 hex digits that stand for them all.
func Key(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}
