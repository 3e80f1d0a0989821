//go:build !slim

package bucket

import (
	"bytes"
	"context"
	"io"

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
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &s.bucket, Key: &name, Body: body, ContentType: &options.ContentType, IfNoneMatch: ifNoneMatch(options),
		ServerSideEncryption: s.options.EncryptionType, SSEKMSKeyId: s.kmsKey(),
	})
	return err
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
