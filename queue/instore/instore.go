// Package instore is the queue in a store: a bucket, or a folder on an SFTP, FTP or HDFS
// server. It needs the store's driver, which only the piecewise command has.
//
// It is laid out as a queue folder is. Each piece is a file NAME.piece, pieces are read in the
// order of their names, and other files are left alone. Receipts are in .receipts/, and the
// active receiver's lease is in .receivers/.
//
// No name is written twice, so nothing here needs a conditional write. A piece is removed only
// by a consumer that was told to acknowledge it, so none is lost even if two are active.
package instore

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	repliesFolder = ".receipts"
	leasesFolder  = ".receivers"
	// A listing keeps this many pieces, the first in order. Not every S3 server lists in order.
	listedAtOnce = 10_000
)

type address struct {
	*shared
	token   string // set for a reply queue
	invalid error
	options queue.Options
}

// New returns the queue at a store's URL, without connecting. A missing folder is created on first use.
func New(url string, options queue.Options) (queue.Queue, error) {
	if !locate.IsURL(url) {
		return nil, errors.New("a queue in a store needs a URL, such as s3://BUCKET/PATH")
	}
	location, err := locate.Parse(url)
	if err != nil {
		return nil, err
	}
	return address{shared: &shared{location: location, isOfDaemon: options.Patient}, options: options}, nil
}

func (a address) String() string { return a.location.Identity() }

func (a address) Describe() queue.Description {
	return queue.Description{Identity: a.location.Identity()}
}

func (a address) Replies(token string) queue.Queue {
	replies := address{shared: a.shared, token: token, options: queue.Options{Logger: a.options.Logger}}
	if !message.IsReplyToken(token) {
		replies.invalid = fmt.Errorf("%.60q is not a reply token", token)
	}
	return replies
}

// The things that publishers and consumers wait for.
func (a address) forStore() string   { return "the queue " + a.String() }
func (a address) forTurn() string    { return a.forStore() + " to be free" }
func (a address) forPiece() string   { return a.forStore() + " to hand out a piece" }
func (a address) forRemoval() string { return a.forStore() + " to let go of pieces" }
func (a address) forRoom() string    { return a.forStore() + " to have room" }

// key returns the key of a name in the queue's own folder.
func (a address) key(name string) string { return path.Join(a.location.Key, name) }

// folder returns the key of the folder where the pieces lie.
func (a address) folder() string {
	if a.token != "" {
		return a.key(repliesFolder)
	}
	return a.location.Key
}

func isPiece(key string) bool {
	return strings.HasSuffix(key, spool.Suffix) && path.Base(key)[0] != '.'
}

// isFinal reports whether waiting is pointless. A daemon waits for its operator too.
func (a address) isFinal(err error) bool {
	return errors.Is(err, fs.ErrInvalid) || (errors.Is(err, fs.ErrPermission) && !a.options.Patient)
}

// endsReading is isFinal for a consumer. A daemon's consumer of replies is not patient, yet
// a password that is being changed must not end it.
func (a address) endsReading(err error) bool {
	return errors.Is(err, fs.ErrInvalid) || (errors.Is(err, fs.ErrPermission) && !a.isOfDaemon)
}
