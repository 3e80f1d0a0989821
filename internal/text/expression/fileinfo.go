package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// FileInfo describes a file to expressions, scripts and events.
type FileInfo struct {
	Filename         string // the base name
	File             string // the full path or URL
	Size             int64
	LastModifiedTime time.Time
	Permissions      string // octal, such as "0644"
	Owner            string
	Group            string
	// Facts are a store's own, such as bucket, objectKey and etag. Metadata is the user's.
	Facts, Metadata map[string]string
}

const fieldNames = "filename, file, size, lastModifiedTime, permissions, owner, group, bucket, objectKey, etag or metadata"

// fileInfoView is a FileInfo as expressions see it. Being a struct, it lets the
// compiler refuse a misspelled field.
type fileInfoView struct {
	Filename         string            `expr:"filename"`
	File             string            `expr:"file"`
	Size             int               `expr:"size"`
	LastModifiedTime time.Time         `expr:"lastModifiedTime"`
	Permissions      string            `expr:"permissions"`
	Owner            string            `expr:"owner"`
	Group            string            `expr:"group"`
	Bucket           string            `expr:"bucket"`
	ObjectKey        string            `expr:"objectKey"`
	ETag             string            `expr:"etag"`
	Metadata         map[string]string `expr:"metadata"`
}

func (f FileInfo) view() fileInfoView {
	return fileInfoView{
		Filename: f.Filename, File: f.File, Size: int(f.Size),
		LastModifiedTime: f.LastModifiedTime.Local(), // the zone of now()
		Permissions:      f.Permissions, Owner: f.Owner, Group: f.Group,
		Bucket: f.Facts["bucket"], ObjectKey: f.Facts["objectKey"], ETag: f.Facts["etag"],
		Metadata: f.Metadata,
	}
}

// fileInfoJSON is the part of the JSON form that every file has.
type fileInfoJSON struct {
	Filename         string            `json:"filename"`
	File             string            `json:"file"`
	Size             int64             `json:"size"`
	LastModifiedTime time.Time         `json:"lastModifiedTime,omitzero"`
	Permissions      string            `json:"permissions,omitempty"`
	Owner            string            `json:"owner,omitempty"`
	Group            string            `json:"group,omitempty"`
	Metadata         map[string]string `json:"metadata,omitempty"`
}

var commonFields = []string{"filename", "file", "size", "lastModifiedTime", "permissions", "owner", "group", "metadata"}

// MarshalJSON uses the names that expressions do, and leaves out what is unknown.
func (f FileInfo) MarshalJSON() ([]byte, error) {
	common, err := json.Marshal(fileInfoJSON{
		Filename: f.Filename, File: f.File, Size: f.Size, LastModifiedTime: f.LastModifiedTime.UTC(),
		Permissions: f.Permissions, Owner: f.Owner, Group: f.Group, Metadata: f.Metadata,
	})
	facts := maps.Clone(f.Facts)
	for _, field := range commonFields {
		delete(facts, field)
	}
	if err != nil || len(facts) == 0 {
		return common, err
	}
	encoded, err := json.Marshal(facts)
	if err != nil {
		return nil, err
	}
	common[len(common)-1] = ',' // joins the two objects
	return append(common, encoded[1:]...), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (f *FileInfo) UnmarshalJSON(data []byte) error {
	var common fileInfoJSON
	var all map[string]any
	if err := errors.Join(json.Unmarshal(data, &common), json.Unmarshal(data, &all)); err != nil {
		return err
	}
	*f = FileInfo{
		Filename: common.Filename, File: common.File, Size: common.Size, LastModifiedTime: common.LastModifiedTime,
		Permissions: common.Permissions, Owner: common.Owner, Group: common.Group, Metadata: common.Metadata,
	}
	for _, field := range commonFields {
		delete(all, field)
	}
	for name, value := range all {
		if text, isText := value.(string); isText {
			if f.Facts == nil {
				f.Facts = map[string]string{}
			}
			f.Facts[name] = text
		}
	}
	return nil
}

// The size has no setter: the receiver verifies it.
var setters = map[string]func(*FileInfo, string) error{
	"filename":         setFilename,
	"lastmodifiedtime": setLastModifiedTime,
	"permissions":      setPermissions,
	"file":             setText(func(f *FileInfo) *string { return &f.File }),
	"owner":            setText(func(f *FileInfo) *string { return &f.Owner }),
	"group":            setText(func(f *FileInfo) *string { return &f.Group }),
}

// Settable reports whether Set takes a field. It may be spelled filename,
// fileInfo.filename or /fileInfo/filename, in any letter case.
func Settable(field string) bool { return setter(field) != nil }

// Set changes a field.
func (f *FileInfo) Set(field, value string) error {
	set := setter(field)
	if set == nil {
		return fmt.Errorf("%q cannot be set: use filename, file, lastModifiedTime, permissions, owner or group", field)
	}
	if err := set(f, value); err != nil {
		return fmt.Errorf("setting %s: %w", field, err)
	}
	return nil
}

func setter(field string) func(*FileInfo, string) error {
	field = strings.ToLower(strings.TrimSpace(field))
	return setters[strings.TrimPrefix(strings.TrimPrefix(field, "fileinfo."), "/fileinfo/")]
}

func setText(field func(*FileInfo) *string) func(*FileInfo, string) error {
	return func(f *FileInfo, value string) error {
		*field(f) = value
		return nil
	}
}

func setFilename(f *FileInfo, name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return fmt.Errorf("%q is not a file's base name", name)
	}
	f.Filename = name
	return nil
}

func setPermissions(f *FileInfo, text string) error {
	mode, err := ParseMode(text)
	if err == nil {
		f.Permissions = fmt.Sprintf("%04o", uint32(mode))
	}
	return err
}

func setLastModifiedTime(f *FileInfo, text string) error {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			f.LastModifiedTime = parsed
			return nil
		}
	}
	// A shorter number is more likely seconds, or a date such as 20260131.
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) >= 12 && len(text) <= 13 {
		f.LastModifiedTime = time.UnixMilli(milliseconds)
		return nil
	}
	return fmt.Errorf("%q is not a time: write it as 2026-01-31T09:30:00Z, or use parseDate", text)
}
