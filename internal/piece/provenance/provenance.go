// Package provenance is what a sender tells a receiver about a transfer's source,
// beyond the format's own properties. It travels in FileInfo, which every receiver
// of format version 1 accepts and every seal covers.
package provenance

import (
	"encoding/json"
	"io/fs"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/message"
)

// Prefix starts the keys of FileInfo that belong to this package.
const Prefix = "piecewise."

// MaxAbandons is how many ids Facts.Abandons may hold.
const MaxAbandons = 16

// Facts are all optional. Without them a receiver assumes what loses least.
type Facts struct {
	// Kept says that the sender leaves the source in place, so that a later transfer
	// of the same path is a version of the same file.
	Kept bool `json:"piecewise.kept,string,omitempty"`
	// Grown says that the source has grown since its last transfer, before it could be removed.
	Grown bool `json:"piecewise.grown,string,omitempty"`
	// Earlier is the checksum of a kept source's last version, if a release that recorded no
	// origins may have landed that.
	Earlier string `json:"piecewise.earlier,omitempty"`
	// Folders has the modes of the source's folders, from the one that was sent down
	// to the file's own, such as "0755/0700".
	Folders string `json:"piecewise.folders,omitempty"`
	// Abandons has the ids, with blanks between, of earlier transfers
	// that the sender will never finish.
	Abandons string `json:"piecewise.abandons,omitempty"`
	// Follows is the id of the transfer that the sender put in this queue last,
	// FollowsName the HashBody of its TargetName, and FollowsTime its StartTime in Unix nanoseconds.
	Follows     string `json:"piecewise.follows,omitempty"`
	FollowsName string `json:"piecewise.followsName,omitempty"`
	FollowsTime int64  `json:"piecewise.followsTime,string,omitempty"`
	// Serial, Sent and GivenUp are a stamp of package serial.
	Serial  string `json:"piecewise.serial,omitempty"`
	Sent    string `json:"piecewise.sent,omitempty"`
	GivenUp string `json:"piecewise.givenUp,omitempty"`
}

// Of returns a piece's facts.
func Of(p *message.Piece) (facts Facts) {
	if !strings.Contains(p.FileInfo, Prefix) || json.Unmarshal([]byte(p.FileInfo), &facts) != nil {
		return Facts{}
	}
	return facts
}

// AddTo puts the facts that are set into a piece's FileInfo, which must not have them yet.
func (f Facts) AddTo(p *message.Piece) {
	if f == (Facts{}) {
		return
	}
	object, _ := json.Marshal(f) // it has only strings and numbers
	if p.FileInfo == "" {
		p.FileInfo = string(object)
		return
	}
	p.FileInfo = strings.TrimSuffix(p.FileInfo, "}") + "," + string(object[1:])
}

// FolderModes returns the modes in Folders.
func (f Facts) FolderModes() (modes []fs.FileMode) {
	for text := range strings.SplitSeq(f.Folders, "/") {
		if mode, is := parseMode(text); is {
			modes = append(modes, mode)
		}
	}
	return modes
}

func parseMode(text string) (mode fs.FileMode, is bool) {
	if text == "" {
		return 0, false
	}
	bits, err := strconv.ParseUint(text, 8, 32)
	return fs.FileMode(bits).Perm(), err == nil
}

// Limit returns the widest mode that a copy of a piece's source may have: the source's
// own, without the group or the others if one of its folders shuts them out. The owner
// may always read. A source without a mode, such as a stream, sets no limit.
func Limit(p *message.Piece) fs.FileMode { return Of(p).Limit(p) }

// Limit is the function of that name, for a piece whose facts are at hand.
func (f Facts) Limit(p *message.Piece) fs.FileMode {
	limit, hasMode := parseMode(p.Permissions)
	if !hasMode {
		return fs.ModePerm
	}
	for text := range strings.SplitSeq(f.Folders, "/") {
		folder, hasMode := parseMode(text)
		if !hasMode {
			continue
		}
		if folder&0o010 == 0 {
			limit &^= 0o070
		}
		if folder&0o001 == 0 {
			limit &^= 0o007
		}
	}
	return limit | 0o400
}
