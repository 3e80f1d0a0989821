//go:build !slim

// Package bucket is the store in an S3 or Google Cloud Storage bucket, or in an
// Azure container. A key is an object's name after a leading slash.
package bucket

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/http"

	"gocloud.dev/blob"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// attempts is how often an SDK tries a request. Longer outages are the caller's to wait out.
const attempts = 3

// oneReply is the size up to which an object is sent as soon as it is asked for.
const oneReply = 64 << 10

// asFunc reaches an SDK's own request or reply through gocloud.dev/blob.
type asFunc = func(any) bool

// service is what differs between S3, Google Cloud Storage and Azure.
type service interface {
	// checkName refuses a name that the service cannot hold.
	checkName(name string) error
	described(attributes *blob.Attributes) details
	listed(entry *blob.ListObject) details
	// opened returns the version that a reader is reading.
	opened(reader *blob.Reader) string
	beforeList(as asFunc) error
	// remove deletes an object if it is still that version.
	remove(ctx context.Context, blobs *blob.Bucket, name string, object store.Object) error
	// delete deletes an object, whatever it holds.
	delete(ctx context.Context, blobs *blob.Bucket, name string) error
	upload(ctx context.Context, blobs *blob.Bucket, name string, content io.Reader, size int64, options *blob.WriterOptions) error
	// folderMarker returns the empty object that stands for a folder.
	folderMarker(name string) (marker string, metadata map[string]string)
	// refusal returns the service's answer if err is one.
	refusal(err error) (refusal, bool)
}

// details are what gocloud.dev/blob does not tell of an object, or not exactly.
type details struct {
	name    string // in a listing only
	etag    string
	version string
	md5     []byte
	folder  bool
}

type bucket struct {
	address remote.Address
	blobs   *blob.Bucket
	service service
}

// New returns the store at an s3://, gs:// or azblob:// address, without connecting to it.
func New(ctx context.Context, address remote.Address) (store.Store, error) {
	open := map[string]func(context.Context, remote.Address) (*blob.Bucket, service, error){
		remote.S3: openS3, remote.GCS: openGCS, remote.Azure: openAzure,
	}[address.Scheme]
	// Clients keep this context to refresh their credentials with.
	blobs, service, err := open(context.WithoutCancel(ctx), address)
	if err != nil {
		return nil, address.Fail("", remote.Unclassified(err))
	}
	return &bucket{address: address, blobs: blobs, service: service}, nil
}

func newHTTPClient(address remote.Address) *http.Client {
	transport := &http.Transport{}
	address.TuneTransport(transport)
	return &http.Client{Transport: transport}
}

func (b *bucket) URL(key string) string    { return b.address.URL(key) }
func (b *bucket) Features() store.Features { return b.address.Features() }
func (b *bucket) Close() error             { return b.blobs.Close() }

func (b *bucket) Stat(ctx context.Context, key string) (store.Object, error) {
	object, err := b.stat(ctx, key)
	return object, b.address.Fail(key, err)
}

func (b *bucket) stat(ctx context.Context, key string) (store.Object, error) {
	name, err := b.name(key)
	if err != nil {
		return store.Object{}, err
	}
	if name == "" {
		_, err := b.firstUnder(ctx, "", 1)
		return b.folder(name), err
	}
	object, err := b.statObject(ctx, name)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return object, err
	}
	// A listing finds a folder, and says why it fails where the reply to HEAD has no words.
	below, listErr := b.firstUnder(ctx, name+"/", 1)
	switch {
	case len(below) > 0:
		return b.folder(name), nil
	case errors.Is(err, fs.ErrNotExist) && errors.Is(listErr, fs.ErrPermission):
		return object, err
	case listErr != nil:
		return object, listErr
	}
	return object, err
}

func (b *bucket) statObject(ctx context.Context, name string) (store.Object, error) {
	attributes, err := b.blobs.Attributes(ctx, name)
	if err != nil {
		return store.Object{}, b.explain(ctx, err)
	}
	details := b.service.described(attributes)
	if details.folder {
		return b.folder(name), nil
	}
	object := b.file(name, details)
	object.Size = attributes.Size
	object.ModTime = attributes.ModTime
	object.Metadata = attributes.Metadata
	object.Facts["contentType"] = attributes.ContentType
	return object, nil
}

func (b *bucket) folder(name string) store.Object {
	return store.Object{Key: "/" + name, Mode: fs.ModeDir}
}

func (b *bucket) file(name string, details details) store.Object {
	object := store.Object{Key: "/" + name, Version: details.version, Facts: map[string]string{
		"bucket": b.address.Host, "objectKey": name, "file": b.address.Host + "/" + name, "etag": details.etag,
	}}
	if len(details.md5) == checksum.MD5.New().Size() {
		object.Digest = hex.EncodeToString(details.md5)
		object.DigestAlgorithm = checksum.MD5
	}
	return object
}

func (b *bucket) Open(ctx context.Context, object store.Object, offset int64) (io.ReadCloser, error) {
	name, err := b.name(object.Key)
	if err != nil {
		return nil, b.address.Fail(object.Key, err)
	}
	// A small object comes in one reply, which names its version. A second look would double its cost.
	isInOneReply := offset < object.Size && object.Size <= oneReply
	check := func() error { return b.unchanged(ctx, name, object) }
	if isInOneReply {
		check = func() error { return nil }
	}
	return remote.Source{
		URL:      b.URL(object.Key),
		Size:     object.Size,
		Patience: b.address.Timeout,
		Open:     func(offset int64) (io.ReadCloser, error) { return b.openRange(ctx, name, object, offset) },
		Check:    check,
	}.Read(ctx, offset)
}

func (b *bucket) unchanged(ctx context.Context, name string, object store.Object) error {
	found, err := b.statObject(ctx, name)
	return remote.Unchanged(object, found, err)
}

func (b *bucket) openRange(ctx context.Context, name string, object store.Object, offset int64) (io.ReadCloser, error) {
	reader, err := b.blobs.NewRangeReader(ctx, name, offset, -1, nil)
	if err != nil {
		return nil, remote.MarkGone(b.explain(ctx, err))
	}
	if b.service.opened(reader) != object.Version {
		_ = reader.Close()
		return nil, store.ErrChanged
	}
	return remote.Explained(reader, reader, func(err error) error { return b.explain(ctx, err) }), nil
}

func (b *bucket) Remove(ctx context.Context, object store.Object) error {
	name, err := b.name(object.Key)
	if err == nil {
		// Not every service that speaks these protocols heeds a condition on a delete.
		err = b.unchanged(ctx, name, object)
	}
	if err == nil {
		err = b.explain(ctx, b.service.remove(ctx, b.blobs, name, object))
	}
	return b.address.Fail(object.Key, err)
}
