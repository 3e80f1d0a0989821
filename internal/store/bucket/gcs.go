//go:build !slim

package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// An upload to Google Cloud Storage may have any number of chunks.
var gcsLimits = limits{parts: 1 << 30, objectSize: 5 << 40}

const gcsAdvice = "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"

type gcsService struct{}

func openGCS(ctx context.Context, address remote.Address) (*blob.Bucket, service, error) {
	httpClient := newHTTPClient(address)
	if !address.Anonymous && os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		credentials, err := google.FindDefaultCredentials(context.WithValue(ctx, oauth2.HTTPClient, newHTTPClient(address)), storage.ScopeReadWrite)
		if err != nil {
			return nil, nil, errCredentials(gcsAdvice, err)
		}
		httpClient.Transport = &oauth2.Transport{Source: gcsTokens{credentials.TokenSource}, Base: httpClient.Transport}
	}
	httpClient.Transport = asStored{httpClient.Transport}
	options := []option.ClientOption{option.WithHTTPClient(httpClient), option.WithoutAuthentication(), storage.WithJSONReads()}
	if address.Endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(address.Endpoint, "/storage/v1")+"/storage/v1/"))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, nil, err
	}
	// By default it would retry reads for ever and uploads never.
	client.SetRetry(storage.WithMaxAttempts(attempts), storage.WithPolicy(storage.RetryAlways),
		storage.WithBackoff(gax.Backoff{Initial: 500 * time.Millisecond}))
	blobs, err := gcsblob.OpenBucket(ctx, nil, address.Host, &gcsblob.Options{Client: client})
	return blobs, gcsService{}, err
}

// asStored downloads an object that is stored gzipped as those very bytes, to
// which its size and checksum belong. It hides the encoding from the client,
// which would otherwise skip bytes twice when it resumes.
type asStored struct{ http.RoundTripper }

func (t asStored) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("alt") != "media" {
		return refuseWebPage(t.RoundTripper.RoundTrip(request))
	}
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode/100 != 2 {
		return response, err
	}
	const stored = "X-Goog-Stored-Content-Encoding"
	if response.Header.Get(stored) == "gzip" && response.Header.Get("Content-Encoding") != "gzip" {
		_ = response.Body.Close()
		return nil, plainError{errors.New("it is stored gzipped, and the server or a proxy insists on unzipping it")}
	}
	response.Header.Del(stored)
	response.Header.Del("Content-Encoding")
	return response, nil
}

func refuseWebPage(response *http.Response, err error) (*http.Response, error) {
	if err != nil || response.StatusCode/100 != 2 {
		return response, err
	}
	if response.ContentLength != 0 && isWebPage(response) {
		_ = response.Body.Close()
		return nil, errNotAStore
	}
	return response, nil
}

type gcsTokens struct{ oauth2.TokenSource }

func (t gcsTokens) Token() (*oauth2.Token, error) {
	token, err := t.TokenSource.Token()
	if err != nil {
		return nil, errCredentials(gcsAdvice, err)
	}
	return token, nil
}

func (gcsService) checkName(name string) error {
	if strings.HasPrefix(name, ".well-known/acme-challenge/") {
		return remote.Mark(fs.ErrInvalid, "Google Cloud Storage reserves that name")
	}
	return checkSimpleName(name)
}

func (gcsService) beforeList(asFunc) error { return nil }

func (gcsService) folderMarker(name string) (string, map[string]string) { return name + "/", nil }

func gcsDetails(as asFunc) details {
	var object storage.ObjectAttrs
	as(&object)
	return details{
		name: cmp.Or(object.Prefix, object.Name), etag: strings.Trim(object.Etag, `"`),
		version: fmt.Sprint(object.Generation), md5: object.MD5,
	}
}

func (gcsService) described(attributes *blob.Attributes) details { return gcsDetails(attributes.As) }
func (gcsService) listed(entry *blob.ListObject) details         { return gcsDetails(entry.As) }

func (gcsService) opened(reader *blob.Reader) string {
	var stream *storage.Reader
	reader.As(&stream)
	return fmt.Sprint(stream.Attrs.Generation)
}

func (gcsService) remove(ctx context.Context, blobs *blob.Bucket, name string, object store.Object) error {
	return blobs.DeleteWithOptions(ctx, name, &blob.DeleteOptions{BeforeDelete: func(as asFunc) error {
		var handle **storage.ObjectHandle
		as(&handle)
		generation, err := strconv.ParseInt(object.Version, 10, 64)
		*handle = (*handle).If(storage.Conditions{GenerationMatch: generation})
		return err
	}})
}

func (gcsService) delete(ctx context.Context, blobs *blob.Bucket, name string) error {
	return blobs.Delete(ctx, name)
}

func (gcsService) upload(ctx context.Context, blobs *blob.Bucket, name string, content io.Reader, size int64, options *blob.WriterOptions) error {
	if err := gcsLimits.plan(size, options); err != nil {
		return plainError{err}
	}
	// Chunks go one at a time, and the client allocates a whole one for the smallest file.
	options.BufferSize = int(min(size+1, 2*smallestPart))
	// Uploads ignore the client's limit on attempts. A long one gets a retry more for each chunk.
	var retries atomic.Int64
	options.BeforeWrite = func(as asFunc) error {
		var handle **storage.ObjectHandle
		as(&handle)
		*handle = (*handle).Retryer(storage.WithErrorFunc(func(err error) bool {
			return storage.ShouldRetry(err) && retries.Add(1) < attempts+size/int64(options.BufferSize)
		}))
		return nil
	}
	return blobs.Upload(ctx, name, content, options)
}

func (gcsService) refusal(err error) (refusal, bool) {
	if errors.Is(err, storage.ErrBucketNotExist) {
		return refusal{status: http.StatusNotFound, code: "NoSuchBucket"}, true
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal{status: reply.Code, message: reply.Message}, true
	}
	return refusal{status: http.StatusNotFound}, errors.Is(err, storage.ErrObjectNotExist)
}
