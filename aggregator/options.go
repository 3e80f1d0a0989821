package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// The defaults of Options.Expire and Options.Retain.
const (
	DefaultExpire = 7 * 24 * time.Hour
	DefaultRetain = 30 * 24 * time.Hour
)

// Policy says what happens to a file whose name is taken.
type Policy string

// The policies. Update replaces a file only with a newer version of itself, and gives
// any other file a numbered name. Under Replace, an older transfer never replaces a
// newer one from the same SourceHost.
const (
	Update  Policy = "update"
	Replace Policy = "replace"
	Fail    Policy = "fail"
	Skip    Policy = "skip"
	Rename  Policy = "rename"
	Append  Policy = "append"
)

// ParsePolicy reads a policy's name in any letter case. An empty name is Update.
func ParsePolicy(name string) (Policy, error) {
	policy := cmp.Or(Policy(strings.ToLower(name)), Update)
	if !slices.Contains([]Policy{Update, Replace, Fail, Skip, Rename, Append}, policy) {
		return "", errors.New("use update, replace, fail, skip, rename or append")
	}
	return policy, nil
}

// Options are all optional.
type Options struct {
	// Host is the name that a piece's TargetHostSystem must have, if it has one.
	// The default is this machine's.
	Host     string
	IfExists Policy
	// Keys, and those in KeyFiles, open sealed pieces. With any, unsealed pieces are refused.
	Keys     []seal.Key
	KeyFiles []string
	// Identities open what the Partners have sealed, and have unsealed pieces refused too.
	// A partner's files land in the folder of its name, and nobody else's do.
	Identities []*seal.Identity
	Partners   []seal.Partner
	// Expire is how long a transfer may be idle, and Retain is how long finished
	// ids are kept, and those pieces that were set aside and are known to be spare.
	Expire, Retain time.Duration
	// Reserved names the places under the root where no file may land, such as a queue's folder.
	Reserved []string

	// Prepare sees each verified file before it lands, and may rename, rewrite or
	// refuse it. Any other error postpones the file. It may see a file again.
	Prepare func(context.Context, *File) error
	// Retrying, if set, sees each piece that an operator takes back from those that were set aside. It
	// returns the piece to add, or nil if it has put it on stable storage elsewhere.
	Retrying func(*message.Piece) (*message.Piece, error)
	// Destination, if set, takes the files in place of the root.
	Destination Destination
	// InOrder has a Destination, under Append, get each host's files in the order in which they were sent.
	InOrder bool
	// Meanwhile lets pieces be taken while Land waits for a slow Prepare or Destination. It runs
	// on a goroutine of its own, beside that one call, and may use every method but Land and
	// Close. Its context ends with the call, and Land goes on once it has returned. Files still
	// land one at a time, in the same order. An error counts as a failure of the disk.
	Meanwhile func(context.Context) error

	// Hints has, by ReasonCode, a text that is added in brackets to each reason with that
	// code. A program uses it to name its own setting, such as "see the field Host".
	Hints map[string]string

	// Report is called for each outcome once it is on stable storage. A crash can skip it.
	Report func(Outcome)
	// Subscribers names those who must get an outcome even after a crash: see Pending.
	Subscribers func(Outcome) []string
	// Reader names the subscriber, if any, that reads each landed file. No other file
	// lands under that name until it is done: see Due.
	Reader string
	Logger *slog.Logger
}

func (a *Aggregator) completeOptions() (err error) {
	o := &a.options
	if o.IfExists, err = ParsePolicy(string(o.IfExists)); err != nil {
		return fmt.Errorf("IfExists: %w", err)
	}
	if o.Host == "" {
		if o.Host, err = os.Hostname(); err != nil {
			return err
		}
	}
	o.Expire = cmp.Or(o.Expire, DefaultExpire)
	o.Retain = cmp.Or(o.Retain, DefaultRetain)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	a.keys, err = pack.ReceiverKeys{Shared: o.Keys, SharedFiles: o.KeyFiles, Identities: o.Identities, Partners: o.Partners}.Load()
	a.unpacker = pack.NewUnpacker(a.keys)
	a.packer = pack.NewPacker(a.keys)
	return err
}
