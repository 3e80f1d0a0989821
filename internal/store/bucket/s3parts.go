//go:build !slim

package bucket

import (
	"cmp"
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"
)

const partsAtOnce = 6

// putParts uploads a file whose parts can be read where they lie. The SDK's uploader would hold several in memory.
func (s *s3Service) putParts(ctx context.Context, name string, file *io.SectionReader, options *blob.WriterOptions) error {
	var algorithm types.ChecksumAlgorithm
	if s.sendsChecksums() {
		algorithm = types.ChecksumAlgorithmCrc32
	}
	upload, err := s.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &s.bucket, Key: &name, ContentType: &options.ContentType, ChecksumAlgorithm: algorithm,
		ServerSideEncryption: s.options.EncryptionType, SSEKMSKeyId: s.kmsKey(),
	})
	if err != nil {
		return err
	}
	partSize := int64(options.BufferSize)
	parts := make([]types.CompletedPart, (file.Size()+partSize-1)/partSize)
	uploads, untilFailure := errgroup.WithContext(ctx)
	uploads.SetLimit(partsAtOnce)
	for i := 0; i < len(parts) && untilFailure.Err() == nil; i++ {
		uploads.Go(func() error {
			start := int64(i) * partSize
			body := io.NewSectionReader(file, start, min(partSize, file.Size()-start))
			sum, err := s.checksumOf(body)
			if err != nil {
				return err
			}
			number := new(int32(i + 1))
			stored, err := s.client.UploadPart(untilFailure, &s3.UploadPartInput{
				Bucket: &s.bucket, Key: &name, UploadId: upload.UploadId, PartNumber: number, Body: body, ChecksumCRC32: sum,
			})
			if err == nil {
				parts[i] = types.CompletedPart{PartNumber: number, ETag: stored.ETag, ChecksumCRC32: sum}
			}
			return err
		})
	}
	err = cmp.Or(uploads.Wait(), ctx.Err())
	if err == nil {
		_, err = s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &s.bucket, Key: &name, UploadId: upload.UploadId, IfNoneMatch: ifNoneMatch(options),
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		s.abortFailed(ctx, name, aws.ToString(upload.UploadId))
	}
	return err
}
