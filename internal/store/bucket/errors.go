//go:build !slim

package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// refusal is a service's answer to a request that it did not carry out.
type refusal struct {
	status  int
	code    string
	message string
}

func (r refusal) String() string {
	text := cmp.Or(r.code, fmt.Sprint(r.status, " ", http.StatusText(r.status)))
	if r.message != "" && r.message != r.code {
		text += ": " + r.message
	}
	return remote.Line(text)
}

// plainError is an error that is fit to show as it is, however deeply an SDK wraps it.
type plainError struct{ error }

func (e plainError) Unwrap() error { return e.error }

// NonRetriable and RetryableError tell the Azure and AWS SDKs that a second try would not help.
func (plainError) NonRetriable()        {}
func (plainError) RetryableError() bool { return false }

// errNotAStore keeps a web server's "200 OK" from passing for an upload or an empty bucket.
var errNotAStore = plainError{errors.New("the server that answers is not this kind of store: check the endpoint")}

func isWebPage(response *http.Response) bool {
	return strings.Contains(response.Header.Get("Content-Type"), "html")
}

func errCredentials(advice string, cause error) error {
	return plainError{remote.Mark(fs.ErrPermission, "no usable credentials: %s (%s)", advice, withoutSecrets(cause))}
}

// explain turns an SDK's error into one line.
func (b *bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if plain, ok := errors.AsType[plainError](err); ok {
		return plain.error
	}
	if refused, ok := b.service.refusal(err); ok {
		return b.explainRefusal(refused)
	}
	if cause := remote.ExplainNetwork(err); cause != nil {
		return cause
	}
	return errors.New(withoutSecrets(err))
}

func (b *bucket) errNoBucket() error {
	return fmt.Errorf("there is no bucket or container %q: check its name and the endpoint", b.address.Host)
}

func (b *bucket) explainRefusal(r refusal) error {
	switch r.code {
	case "NoSuchBucket", "ContainerNotFound":
		return b.errNoBucket()
	case "NoSuchUpload":
		return errors.New("somebody aborted the upload")
	case "BlobAlreadyExists":
		return remote.ErrExists
	case "KeyTooLongError", "XMinioInvalidObjectName", "EntityTooLarge":
		return remote.Mark(fs.ErrInvalid, "the store cannot hold it (%s)", r)
	}
	switch r.status {
	case http.StatusNotFound:
		return remote.Mark(fs.ErrNotExist, "no such object")
	case http.StatusUnauthorized, http.StatusForbidden:
		return remote.Mark(fs.ErrPermission, "access denied: check the credentials and their rights (%s)", r)
	case http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		return store.ErrChanged
	}
	return fmt.Errorf("the store refused (%s)", r)
}

// noise is a request's query, which can hold a signature or a token, and what gocloud.dev/blob puts before an error.
var noise = regexp.MustCompile(`\?[^\s"]*=[^\s"]*|^blob.*?\(code=\w+\): `)

func withoutSecrets(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return remote.Line(noise.ReplaceAllString(first, ""))
}
