package instore

import (
	"crypto/rand"
	"path"
	"regexp"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// ownName matches the part of a name that Piecewise makes: the time, and random letters. Such
// a name is never used for other content.
var ownName = regexp.MustCompile(`([0-9a-f]{16})-([A-Z2-7]{8})\.`)

func randomID() string { return rand.Text()[:8] }

func hasOwnName(key string) bool { return ownName.MatchString(path.Base(key)) }

// writtenAt returns a file's time by the store's clock. On a server that gives no times it is the
// time in the name, by the writer's clock. It is zero if there is neither.
func writtenAt(object store.Object) time.Time {
	if object.ModTime.Unix() > 0 {
		return object.ModTime
	}
	match := ownName.FindStringSubmatch(path.Base(object.Key))
	if match == nil {
		return time.Time{}
	}
	nanoseconds, _ := strconv.ParseInt(match[1], 16, 64) // one that is too large gives the largest
	return time.Unix(0, nanoseconds)
}
