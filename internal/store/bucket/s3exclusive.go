//go:build !slim

package bucket

import (
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// commit is the request that makes an upload visible, under If-None-Match.
type commit struct {
	name string
	// dropCondition readies the request to be sent, or sent again, without that header.
	dropCondition func() error
}

// asCommit reports whether a request is the last one of an exclusive upload.
func asCommit(parameters any) (commit, bool) {
	switch request := parameters.(type) {
	case *s3.PutObjectInput:
		body, canRewind := request.Body.(io.Seeker)
		return commit{name: *request.Key, dropCondition: func() error {
			request.IfNoneMatch = nil
			_, err := body.Seek(0, io.SeekStart)
			return err
		}}, canRewind && request.IfNoneMatch != nil
	case *s3.CompleteMultipartUploadInput:
		return commit{name: *request.Key, dropCondition: func() error {
			request.IfNoneMatch = nil
			return nil
		}}, request.IfNoneMatch != nil
	}
	return commit{}, false
}

// guardCommits makes exclusive uploads work on servers that ignore If-None-Match
// or refuse it. The SDK's uploader has no hook before its last request.
func (s *s3Service) guardCommits(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("GuardCommit", s.guardCommit), middleware.After)
}

func (s *s3Service) guardCommit(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
	last, isCommit := asCommit(in.Parameters)
	if !isCommit {
		return next.HandleInitialize(ctx, in)
	}
	err = s.commitIfFree(ctx, last, func() (err error) {
		out, metadata, err = next.HandleInitialize(ctx, in)
		return err
	})
	return out, metadata, err
}

func (s *s3Service) commitIfFree(ctx context.Context, last commit, send func() error) error {
	release, err := remote.Claim(ctx, "s3://"+s.bucket+"/"+last.name)
	if err != nil {
		return err
	}
	defer release()
	if !s.refusesConditions.Load() {
		if err := s.sendIfFree(ctx, last.name, send); !s.isNotImplemented(err) {
			return err
		}
	}
	if err := last.dropCondition(); err != nil {
		return err
	}
	if err := s.sendIfFree(ctx, last.name, send); err != nil {
		return err
	}
	s.refusesConditions.Store(true) // only now is it clear which header the server meant
	return nil
}

// sendIfFree looks at the name at the last moment, since a server that ignores the condition does not say so.
func (s *s3Service) sendIfFree(ctx context.Context, name string, send func() error) error {
	_, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: &name})
	if err == nil {
		return plainError{remote.ErrExists}
	}
	if refused, _ := s.refusal(err); refused.status != http.StatusNotFound {
		return err
	}
	return send()
}

func (s *s3Service) isNotImplemented(err error) bool {
	refused, _ := s.refusal(err)
	return refused.status == http.StatusNotImplemented || refused.code == "NotImplemented"
}
