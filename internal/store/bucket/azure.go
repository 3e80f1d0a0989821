//go:build !slim

package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azure "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// A blob may have 50,000 blocks of 4,000 MiB. Half as many leave room, among
// the 100,000 that may be uncommitted, for those of uploads that broke off.
var azureLimits = limits{parts: 25_000, objectSize: 25_000 * (3999 << 20)}

const (
	azureLongestName = 1024
	azureMostParts   = 254
	// folderFlag is the metadata that marks a directory, in a Data Lake account or a plain one.
	folderFlag = "hdi_isfolder"
)

type azureService struct{}

func (azureService) checkName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > azureLongestName:
		return remote.Mark(fs.ErrInvalid, "its name is longer than %d characters", azureLongestName)
	case strings.Count(name, "/") >= azureMostParts:
		return remote.Mark(fs.ErrInvalid, "its name has more than %d parts", azureMostParts)
	case strings.Contains(name, `\`):
		return remote.Mark(fs.ErrInvalid, "Azure would turn the backslash in its name into a slash")
	}
	return nil
}

// escaped is how gocloud.dev/blob writes a character that it is wary of. Left
// alone it would store 100%.csv as 100__0x25__.csv, and never find the real one.
var escaped = regexp.MustCompile(`__0x([0-9a-f]{2})__`)

// unescape takes a part of a URL, and returns it with percent signs as its only escapes.
func unescape(encoded string) string { return escaped.ReplaceAllString(encoded, "%$1") }

func (azureService) folderMarker(name string) (string, map[string]string) {
	return name, map[string]string{folderFlag: "true"}
}

func (azureService) beforeList(as asFunc) error {
	var request *container.ListBlobsHierarchyOptions
	as(&request)
	request.Include.Metadata = true
	return nil
}

func azureVersion(etag *azcore.ETag) string {
	if etag == nil {
		return ""
	}
	return strings.Trim(string(*etag), `"`)
}

func azureDetails(etag *azcore.ETag, md5 []byte, metadata map[string]*string) details {
	found := details{etag: azureVersion(etag), version: azureVersion(etag), md5: md5}
	for name, value := range metadata {
		isTrue := value != nil && strings.EqualFold(*value, "true")
		if isTrue && strings.EqualFold(name, folderFlag) {
			found.folder = true
		}
	}
	return found
}

func (azureService) described(attributes *blob.Attributes) details {
	var reply azure.GetPropertiesResponse
	attributes.As(&reply)
	return azureDetails(reply.ETag, reply.ContentMD5, reply.Metadata)
}

func (azureService) listed(entry *blob.ListObject) details {
	var prefix container.BlobPrefix
	if entry.As(&prefix) {
		return details{name: *prefix.Name}
	}
	var item container.BlobItem
	entry.As(&item)
	found := azureDetails(item.Properties.ETag, item.Properties.ContentMD5, item.Metadata)
	found.name = *item.Name
	return found
}

func (azureService) opened(reader *blob.Reader) string {
	var reply azure.DownloadStreamResponse
	reader.As(&reply)
	return azureVersion(reply.ETag)
}

func (azureService) remove(ctx context.Context, blobs *blob.Bucket, name string, object store.Object) error {
	return blobs.DeleteWithOptions(ctx, name, &blob.DeleteOptions{BeforeDelete: func(as asFunc) error {
		var request *azure.DeleteOptions
		as(&request)
		request.AccessConditions = &azure.AccessConditions{
			ModifiedAccessConditions: &azure.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + object.Version + `"`))},
		}
		return nil
	}})
}

func (azureService) delete(ctx context.Context, blobs *blob.Bucket, name string) error {
	return blobs.Delete(ctx, name)
}

func (azureService) upload(ctx context.Context, blobs *blob.Bucket, name string, content io.Reader, size int64, options *blob.WriterOptions) error {
	if err := azureLimits.plan(size, options); err != nil {
		return plainError{err}
	}
	return blobs.Upload(ctx, name, content, options)
}

func (azureService) refusal(err error) (refusal, bool) {
	reply, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return refusal{}, false
	}
	return refusal{status: reply.StatusCode, code: reply.ErrorCode}, true
}
