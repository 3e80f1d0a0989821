//go:build !slim

package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const multipart = 17 << 20

func TestS3(t *testing.T) {
	conform(t, testserver.S3(t), map[string]func(*testing.T, *testserver.Server){
		"Foreign": s3Foreign, "FalseDigests": s3FalseDigests, "Aborts": s3Aborts, "Credentials": s3Credentials,
		"WriteOnly": s3WriteOnly, "NoListing": s3NoListing, "RefusedConditions": s3RefusedConditions, "Uploads": s3Uploads,
	})
}

func s3Foreign(t *testing.T, server *testserver.Server) {
	for _, key := range []string{"foreign", "odd/tab\there", "odd/fine"} {
		_, err := server.S3Client().PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: new(testserver.Bucket), Key: &key, Body: strings.NewReader(gzipped(t)),
			ContentEncoding: new("gzip"), Metadata: map[string]string{"Team": "payroll"},
		})
		must(t, err)
	}
	wantForeign(t, server)
	if found := walk(t, open(t, server.URL("")), "/odd"); len(found) != 2 || found["/odd/fine"] != nil || !errors.Is(found["/odd/tab\there"], fs.ErrInvalid) {
		t.Errorf("the walk gave %v", found)
	}
}

func s3FalseDigests(t *testing.T, server *testserver.Server) {
	objects := open(t, server.URL(""))
	must(t, put(t, objects, "/parts", strings.Repeat("x", multipart)))
	must(t, put(t, open(t, server.URL("", "kmskeyid=test")), "/kms", "abc"))
	for _, key := range []string{"/parts", "/kms"} {
		if object := stat(t, objects, key); object.Digest != "" {
			t.Errorf("%s has the digest %s", key, object.Digest)
		}
	}
}

type step func()

func (do step) Read([]byte) (int, error) {
	do()
	return 0, io.EOF
}

func s3Aborts(t *testing.T, server *testserver.Server) {
	client, bucket, key := server.S3Client(), new(testserver.Bucket), new("aborted")
	wantUploads := func(want int) {
		t.Helper()
		list, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: bucket, Prefix: key})
		if must(t, err); len(list.Uploads) != want {
			t.Fatalf("%d uploads are unfinished, want %d", len(list.Uploads), want)
		}
	}
	_, err := client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	must(t, err)
	wantUploads(1)

	objects := open(t, server.URL(""))
	interrupt := func(ctx context.Context, fault func()) {
		t.Helper()
		content := io.MultiReader(io.LimitReader(testtool.Random(1), multipart), step(fault), strings.NewReader("x"))
		if objects.Put(ctx, "/aborted", content, multipart+1, store.PutOptions{}) == nil {
			t.Fatal("the upload went through")
		}
	}
	interrupt(context.WithCancel(t.Context()))
	wantUploads(0)

	interrupt(t.Context(), server.Stop)
	server.Start()
	wantUploads(1)
	must(t, put(t, objects, "/aborted", strings.Repeat("x", multipart)))
	wantUploads(0)
}

func s3Credentials(t *testing.T, server *testserver.Server) {
	wantLine(t, server.URL("", "anonymous=true"), "access denied")
	wantLine(t, server.URL("", "profile=absent"), "absent")

	t.Setenv("AWS_SECRET_ACCESS_KEY", testserver.Secret+"wrong")
	wantLine(t, server.URL(""), "SignatureDoesNotMatch")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantLine(t, server.URL(""), "no usable credentials")

	config := t.TempDir() + "/config"
	t.Setenv("AWS_CONFIG_FILE", config)
	testtool.WriteFile(t, config, "[profile talkative]\r\ncredential_process = echo "+testserver.Secret+"\r\n"+
		"[profile good]\r\naws_access_key_id = piecewise\r\naws_secret_access_key = "+testserver.Secret+"\r\nendpoint_url = http://"+server.Address+"\r\n")
	wantLine(t, server.URL("", "profile=talkative"), "credential_process")
	t.Setenv("AWS_ENDPOINT_URL", "http://"+server.Address)
	must(t, put(t, open(t, "s3://files?profile=good"), "/profile", "x"))
}

func s3WriteOnly(t *testing.T, server *testserver.Server) {
	owner := open(t, server.URL(""))
	t.Setenv("AWS_ACCESS_KEY_ID", server.Restrict("s3:PutObject"))
	dropBox := open(t, server.URL(""))
	for _, content := range []string{"small", strings.Repeat("x", multipart)} {
		must(t, put(t, dropBox, "/drop/sub/file", content))
		if read(t, owner, "/drop/sub/file", 0) != content {
			t.Errorf("%d bytes did not land", len(content))
		}
	}
	must(t, put(t, dropBox, "/drop/empty/", ""))
	for _, key := range []string{"/drop/sub/file", "/drop/absent"} {
		_, statErr := dropBox.Stat(t.Context(), key)
		for _, err := range []error{statErr, putNew(t, dropBox, key, strings.NewReader("x"), 1)} {
			if !errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v is not a denial", key, err)
			}
		}
	}
}

// s3NoListing has an account that can read what is there. Unlike Amazon, MinIO tells it that a name is free.
func s3NoListing(t *testing.T, server *testserver.Server) {
	t.Setenv("AWS_ACCESS_KEY_ID", server.Restrict("s3:PutObject", "s3:GetObject"))
	objects := open(t, server.URL(""))
	must(t, put(t, objects, "/unlisted/file", "abc"))
	if err := putNew(t, objects, "/unlisted/file", strings.NewReader("x"), 1); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a taken name gave %v", err)
	}
	if got := read(t, objects, "/unlisted/file", 0); got != "abc" {
		t.Errorf("got %q", got)
	}
	must(t, putNew(t, objects, "/unlisted/free", strings.NewReader("x"), 1))
}

func putNew(t *testing.T, objects store.Store, key string, content io.Reader, size int64) error {
	return objects.Put(t.Context(), key, content, size, store.PutOptions{Exclusive: true})
}

// wantExclusive uploads to free names, to taken ones, and to those that are taken meanwhile.
func wantExclusive(t *testing.T, url, folder string) {
	for _, size := range []int64{5, multipart} {
		objects := open(t, url) // which has yet to learn what the server refuses
		content := string(testtool.RandomBytes(1, int(size)))
		free := fmt.Sprint(folder, "/free", size)
		late := fmt.Sprint(folder, "/late", size)
		must(t, putNew(t, objects, free, strings.NewReader(content), size))

		overtaken := io.MultiReader(strings.NewReader(content), step(func() { must(t, put(t, objects, late, "first")) }))
		for _, err := range []error{putNew(t, objects, free, strings.NewReader("x"), 1), putNew(t, objects, late, overtaken, size)} {
			if !errors.Is(err, fs.ErrExist) {
				t.Errorf("a taken name gave %v", err)
			}
		}
		if read(t, objects, free, 0) != content || read(t, objects, late, 0) != "first" {
			t.Errorf("with %d bytes, an object is not the first one", size)
		}
		must(t, objects.Remove(t.Context(), stat(t, objects, free)))
	}
}

func s3RefusedConditions(t *testing.T, server *testserver.Server) {
	for _, status := range []int{http.StatusNotImplemented, http.StatusBadRequest} {
		wantExclusive(t, server.URL("", server.RefusingConditions(status)), fmt.Sprint("/refused", status))
	}
}

func TestS3ThatIgnoresConditions(t *testing.T) {
	server := testserver.RcloneS3(t)
	wantExclusive(t, server.URL(""), "/ignored")

	objects := open(t, server.URL(""))
	var winners atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if putNew(t, objects, "/raced", strings.NewReader("abc"), 3) == nil {
				winners.Add(1)
			}
		})
	}
	all.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d uploads were told that they had the name", winners.Load())
	}
	if rest := read(t, objects, "/raced", 1); rest != "bc" {
		t.Errorf("a resumed read gave %q", rest)
	}
}

func TestS3NamesTheRightRegion(t *testing.T) {
	amazon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		w.WriteHeader(http.StatusMovedPermanently)
	}))
	defer amazon.Close()
	wantLine(t, "s3://files?endpoint="+amazon.URL, "?region=eu-north-1")
}
