// Package provenance is what a sender tells a receiver about a transfer's source,
// beyond the format's own properties. It travels in FileInfo, which every receiver
// of format version 1 accepts and every seal covers.
package provenance

import (
	"cmp"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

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
	Kept bool
	// Grown says that the source has grown since its last transfer, before it could be removed.
	Grown bool
	// Earlier is the checksum of a kept source's last version, if a release that recorded no
	// origins may have landed that.
	Earlier string
	// Folders has the modes of the source's folders, from the one that was sent down
	// to the file's own, such as "0755/0700".
	Folders string
	// Abandons has the ids, with blanks between, of earlier transfers
	// that the sender will never finish.
	Abandons string
	// Follows is the id of the transfer that the sender put in this queue last,
	// FollowsName the HashBody of its TargetName, and FollowsTime its StartTime in Unix nanoseconds.
	Follows     string
	FollowsName string
	FollowsTime int64
	// Serial, Sent and GivenUp are a stamp of package serial.
	Serial  string
	Sent    string
	GivenUp string
}

// fact binds a key of FileInfo to a field.
type fact struct {
	key  string
	text *string
}

// spelled is Facts with every value as the string that travels.
type spelled struct {
	Facts
	kept, grown, followsTime string
}

func (s *spelled) all() [11]fact {
	return [...]fact{
		{Prefix + "kept", &s.kept}, {Prefix + "grown", &s.grown}, {Prefix + "earlier", &s.Earlier},
		{Prefix + "folders", &s.Folders}, {Prefix + "abandons", &s.Abandons},
		{Prefix + "follows", &s.Follows}, {Prefix + "followsName", &s.FollowsName}, {Prefix + "followsTime", &s.followsTime},
		{Prefix + "serial", &s.Serial}, {Prefix + "sent", &s.Sent}, {Prefix + "givenUp", &s.GivenUp},
	}
}

// EachKey visits the entries of a FileInfo, and reports whether that is a JSON object of strings.
// It is called several times for each file, so it builds nothing.
func EachKey(fileInfo string, visit func(key, value string)) (isSound bool) {
	object := gjson.Parse(fileInfo)
	isSound = object.IsObject() && gjson.Valid(fileInfo)
	if !isSound {
		return false
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.String {
			visit(key.Str, value.Str)
		} else if value.Type != gjson.Null {
			isSound = false
		}
		return true
	})
	return isSound
}

// Of returns a piece's facts.
func Of(p *message.Piece) Facts {
	var s spelled
	all := s.all()
	EachKey(p.FileInfo, func(key, value string) {
		for i := range all {
			if all[i].key == key {
				*all[i].text = value
			}
		}
	})
	s.Kept = s.kept == "true"
	s.Grown = s.grown == "true"
	if s.followsTime != "" {
		s.FollowsTime, _ = strconv.ParseInt(s.followsTime, 10, 64) // 0 is as good as none
	}
	return s.Facts
}

// AddTo puts the facts that are set into a piece's FileInfo, which must not have them yet.
func (f Facts) AddTo(p *message.Piece) {
	if f == (Facts{}) {
		return
	}
	s := spelled{Facts: f}
	if f.Kept {
		s.kept = "true"
	}
	if f.Grown {
		s.grown = "true"
	}
	if f.FollowsTime != 0 {
		s.followsTime = strconv.FormatInt(f.FollowsTime, 10)
	}
	object := append(make([]byte, 0, 512), strings.TrimSuffix(cmp.Or(p.FileInfo, "{}"), "}")...)
	for _, fact := range s.all() {
		if *fact.text == "" {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(gjson.AppendJSONString(object, fact.key), ':')
		object = gjson.AppendJSONString(object, *fact.text)
	}
	p.FileInfo = string(append(object, '}'))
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
