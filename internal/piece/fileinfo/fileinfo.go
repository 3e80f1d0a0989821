// Package fileinfo carries a file's fileInfo in the properties of its pieces.
package fileinfo

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	filenameKey    = "filename"
	metadataPrefix = "metadata."
)

// Put sets the properties that describe the source, but for its size.
func Put(p *message.Piece, info expression.FileInfo) error {
	p.SourceName = info.File
	p.ModTime = info.LastModifiedTime
	p.Permissions = info.Permissions
	p.Owner = info.Owner
	p.Group = info.Group
	further := map[string]string{}
	maps.Copy(further, info.Facts)
	for name, value := range info.Metadata {
		further[metadataPrefix+name] = value
	}
	if info.Filename != filename(p) {
		further[filenameKey] = info.Filename
	}
	if len(further) == 0 {
		return nil
	}
	encoded, err := json.Marshal(further)
	p.FileInfo = string(encoded)
	return err
}

// Get returns what a piece says of its source.
func Get(p *message.Piece) expression.FileInfo {
	info := expression.FileInfo{
		Filename: filename(p), File: p.SourceName, LastModifiedTime: p.ModTime,
		Permissions: p.Permissions, Owner: p.Owner, Group: p.Group,
	}
	if p.FileSize != nil {
		info.Size = *p.FileSize
	}
	var further map[string]string
	isSound := provenance.EachKey(p.FileInfo, func(name, value string) {
		if strings.HasPrefix(name, provenance.Prefix) {
			return
		}
		if further == nil {
			further = map[string]string{}
		}
		further[name] = value
	})
	if !isSound {
		return info
	}
	info.Filename = cmp.Or(further[filenameKey], info.Filename)
	delete(further, filenameKey)
	if len(further) == 0 {
		return info
	}
	info.Facts = map[string]string{}
	info.Metadata = map[string]string{}
	for name, value := range further {
		if own, isMetadata := strings.CutPrefix(name, metadataPrefix); isMetadata {
			info.Metadata[own] = value
		} else {
			info.Facts[name] = value
		}
	}
	return info
}

// filename returns the source's base name. It takes either kind of slash, since the
// source's system is unknown.
func filename(p *message.Piece) string {
	if p.SourceName == "" || p.SourceName == "-" {
		return path.Base(p.TargetName)
	}
	return p.SourceName[strings.LastIndexAny(p.SourceName, `/\`)+1:]
}

// Env returns what expressions can read of a transfer.
func Env(p *message.Piece) expression.Env {
	return expression.Env{
		FileInfo: Get(p), TargetName: p.TargetName, SourceHost: p.SourceHost, TransferID: p.TransferID, Properties: p.Properties(),
	}
}
