//go:build !slim

package bucket

import (
	"bytes"
	"context"
	"encoding/base64"
	"hash/crc32"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// putSmall uploads what fits into one part. The SDK's uploader would take a whole part's memory for it.
func (s *s3Service) putSmall(ctx context.Context, name string, content io.Reader, size int64, options *blob.WriterOptions) error {
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := body.ReadFrom(content); err != nil {
		return err
	}
	return s.putWhole(ctx, name, bytes.NewReader(body.Bytes()), options)
}

// putWhole uploads with one request, so that a crash leaves no parts behind.
func (s *s3Service) putWhole(ctx context.Context, name string, body *bytes.Reader, options *blob.WriterOptions) error {
	sum, err := s.checksumOf(body)
	if err != nil {
		return err
	}
	_, err = s.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &s.bucket, Key: &name, Body: body, ContentType: &options.ContentType, IfNoneMatch: ifNoneMatch(options),
		ServerSideEncryption: s.options.EncryptionType, SSEKMSKeyId: s.kmsKey(), ChecksumCRC32: sum,
	})
	return err
}

func (s *s3Service) sendsChecksums() bool {
	return s.options.RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported
}

// checksumOf returns nil if the user has turned checksums off. Left to the SDK, the checksum would
// follow the content as one chunk over TLS, and MinIO takes no chunk above 16 MiB.
func (s *s3Service) checksumOf(body io.ReadSeeker) (*string, error) {
	if !s.sendsChecksums() {
		return nil, nil
	}
	digest := crc32.NewIEEE()
	if _, err := io.Copy(digest, body); err != nil {
		return nil, err
	}
	_, err := body.Seek(0, io.SeekStart)
	return new(base64.StdEncoding.EncodeToString(digest.Sum(nil))), err
}

func (s *s3Service) kmsKey() *string {
	if s.options.KMSEncryptionID == "" {
		return nil
	}
	return &s.options.KMSEncryptionID
}

func ifNoneMatch(options *blob.WriterOptions) *string {
	if options.IfNotExist {
		return new("*")
	}
	return nil
}
