//go:build !slim

package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var s3Limits = limits{parts: 10_000, objectSize: 10_000 * (5<<30 - 1<<20)}

// abortTime is how long a failed upload tries to take its parts away.
const abortTime = 3 * time.Second

type s3Service struct {
	client  *s3.Client
	bucket  string
	options *s3blob.Options
	since   time.Time
	// failed holds the names whose last upload could not be aborted.
	failed sync.Map
	// refusesConditions is set once the server has answered If-None-Match with NotImplemented.
	refusesConditions atomic.Bool
}

func openS3(ctx context.Context, address remote.Address) (*blob.Bucket, service, error) {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(address.TuneTransport)
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}),
		config.WithRegion(address.Region), config.WithDefaultRegion("us-east-1"), config.WithSharedConfigProfile(address.Profile))
	if err != nil {
		return nil, nil, fmt.Errorf("the AWS configuration: %w", err)
	}
	service := &s3Service{bucket: address.Host, since: time.Now()}
	service.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		o.APIOptions = append(o.APIOptions, service.guardCommits)
		if o.RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported {
			o.APIOptions = append(o.APIOptions, signOnlyChecksums)
		}
		o.HTTPClient = s3Guard{o.HTTPClient}
		o.Credentials = awsCredentials{o.Credentials}
		o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, time.Second)
		if address.Anonymous {
			o.Credentials = nil
		}
		if address.Endpoint != "" {
			o.BaseEndpoint = &address.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil // a server of one's own rarely has a host name for each bucket
		if address.PathStyle != nil {
			o.UsePathStyle = *address.PathStyle
		}
	})
	options := &s3blob.Options{
		EncryptionType:             types.ServerSideEncryption(address.SSEType),
		KMSEncryptionID:            address.KMSKeyID,
		RequestChecksumCalculation: settings.RequestChecksumCalculation,
	}
	if address.KMSKeyID != "" {
		options.EncryptionType = cmp.Or(options.EncryptionType, types.ServerSideEncryptionAwsKms)
	}
	service.options = options
	blobs, err := s3blob.OpenBucket(ctx, service.client, address.Host, options)
	return blobs, service, err
}

// signOnlyChecksums has an upload's checksum vouch for its content, as the SDK does over TLS.
// Without TLS, both ends would also take the content's SHA-256.
func signOnlyChecksums(stack *middleware.Stack) error {
	if stack.ID() != "PutObject" && stack.ID() != "UploadPart" {
		return nil
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("SignOnlyChecksum",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			return next.HandleInitialize(signer.SetPayloadHash(ctx, "UNSIGNED-PAYLOAD"), in)
		}), middleware.After)
}

type awsCredentials struct{ aws.CredentialsProvider }

func (c awsCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.CredentialsProvider.Retrieve(ctx)
	if _, fromProgram := errors.AsType[*processcreds.ProviderError](err); fromProgram {
		err = errors.New("credential_process failed") // the SDK would quote what the program printed
	}
	if err != nil {
		err = errCredentials("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile or role", err)
	}
	return credentials, err
}

// s3Guard refuses a success that no S3 server would give.
type s3Guard struct{ s3.HTTPClient }

func (g s3Guard) Do(request *http.Request) (*http.Response, error) {
	response, err := g.HTTPClient.Do(request)
	if err == nil && response.Header.Get("Content-Range") != "" {
		// Some servers give the whole object's checksum, which the SDK would hold against the part.
		maps.DeleteFunc(response.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Amz-Checksum-") })
	}
	if err != nil || response.StatusCode/100 != 2 || response.Header.Get("ETag") != "" {
		return response, err
	}
	needsETag := request.Method == http.MethodPut || request.Method == http.MethodHead
	if needsETag || isWebPage(response) {
		_ = response.Body.Close()
		return nil, errNotAStore
	}
	return response, nil
}

func (*s3Service) checkName(name string) error { return checkSimpleName(name) }
func (*s3Service) beforeList(asFunc) error     { return nil }

func (*s3Service) folderMarker(name string) (string, map[string]string) { return name + "/", nil }

// s3Details makes a version of the ETag and the time, since the same content uploaded
// again keeps its ETag.
func s3Details(etag *string, modified time.Time) details {
	tag := strings.Trim(aws.ToString(etag), `"`)
	return details{etag: tag, version: fmt.Sprintf("%s@%d", tag, modified.Unix())}
}

func (s *s3Service) described(attributes *blob.Attributes) details {
	var head s3.HeadObjectOutput
	attributes.As(&head)
	found := s3Details(head.ETag, attributes.ModTime)
	// A KMS or customer key, or a directory bucket, gives an ETag that only looks like an MD5.
	plain := head.ServerSideEncryption == "" || head.ServerSideEncryption == types.ServerSideEncryptionAes256
	if plain && head.SSECustomerAlgorithm == nil && !strings.HasSuffix(s.bucket, "--x-s3") {
		found.md5 = attributes.MD5
	}
	return found
}

func (*s3Service) listed(entry *blob.ListObject) details {
	var prefix types.CommonPrefix
	if entry.As(&prefix) {
		return details{name: aws.ToString(prefix.Prefix)}
	}
	var object types.Object
	entry.As(&object)
	found := s3Details(object.ETag, entry.ModTime)
	found.name = aws.ToString(object.Key)
	return found
}

func (*s3Service) opened(reader *blob.Reader) string {
	var reply s3.GetObjectOutput
	reader.As(&reply)
	return s3Details(reply.ETag, reader.ModTime()).version
}

func (s *s3Service) remove(ctx context.Context, blobs *blob.Bucket, name string, object store.Object) error {
	etag := `"` + object.Version[:strings.LastIndex(object.Version, "@")] + `"`
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &name, IfMatch: &etag})
	if s.isNotImplemented(err) {
		return s.delete(ctx, blobs, name)
	}
	return err
}

// delete goes around gocloud.dev/blob, which would look at the object first.
func (s *s3Service) delete(ctx context.Context, _ *blob.Bucket, name string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &name})
	return err
}

func (s *s3Service) upload(ctx context.Context, blobs *blob.Bucket, name string, content io.Reader, size int64, options *blob.WriterOptions) error {
	if inMemory, is := content.(*bytes.Reader); is {
		return s.putWhole(ctx, name, inMemory, options)
	}
	if size <= smallestPart {
		return s.putSmall(ctx, name, content, size, options)
	}
	if err := s3Limits.plan(size, options); err != nil {
		return plainError{err}
	}
	s.abortLeftovers(ctx, name)
	if file, is := content.(*io.SectionReader); is {
		return s.putParts(ctx, name, file, options)
	}
	err := blobs.Upload(ctx, name, content, options)
	// The SDK aborts under the upload's own context, which may be what ended.
	if unfinished, ok := errors.AsType[transfermanager.MultipartUploadError](err); ok {
		s.abortFailed(ctx, name, unfinished.UploadID())
	}
	return err
}

func (s *s3Service) abortFailed(parent context.Context, name, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), abortTime)
	defer cancel()
	s.abort(ctx, name, id)
}

// abortLeftovers frees the parts, which are billed, of uploads of this object
// that a crash or an outage cut short. It is no fault to lack the right to.
func (s *s3Service) abortLeftovers(ctx context.Context, name string) {
	page, err := s.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &s.bucket, Prefix: &name})
	if err != nil {
		return
	}
	_, failed := s.failed.LoadAndDelete(name) // an abort that fails notes it again
	for _, upload := range page.Uploads {
		isLeftover := failed || aws.ToTime(upload.Initiated).Before(s.since)
		if isLeftover && aws.ToString(upload.Key) == name {
			s.abort(ctx, name, aws.ToString(upload.UploadId))
		}
	}
}

func (s *s3Service) abort(ctx context.Context, name, id string) {
	_, err := s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &name, UploadId: &id})
	if _, answered := s.refusal(err); err != nil && !answered {
		s.failed.Store(name, true)
	}
}

func (*s3Service) refusal(err error) (refusal, bool) {
	reply, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || reply.Response == nil || reply.Response.Response == nil || reply.HTTPStatusCode() < http.StatusMultipleChoices {
		return refusal{}, false
	}
	refused := refusal{status: reply.HTTPStatusCode()}
	if named, ok := errors.AsType[smithy.APIError](err); ok {
		refused.code = named.ErrorCode()
		refused.message = named.ErrorMessage()
	}
	if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && refused.status <= http.StatusBadRequest {
		refused.message = "the bucket is in another region: add ?region=" + region
	}
	return refused, true
}
