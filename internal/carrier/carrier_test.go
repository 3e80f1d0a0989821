package carrier

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestAnAddressPicksItsDriver(t *testing.T) {
	t.Chdir(t.TempDir())
	here, _ := os.Getwd()
	for address, want := range map[string]queue.Description{
		"queue/":                                {Identity: filepath.Join(here, "queue"), Folder: filepath.Join(here, "queue")},
		"AMQP://app:secret@broker/?queue=files": {Identity: "amqp://app@broker:5672/?queue=files"},
		"amqp://app:secret@broker/?queue=files&shards=2": {Identity: "amqp://app@broker:5672/?queue=files&shards=2", IsSharded: true},
	} {
		if q, err := Open(address, queue.Options{}); err != nil || q.Description != want {
			t.Errorf("%s gives %+v, %v", address, q.Description, err)
		}
	}
	for _, address := range []string{"", "-", "kafka://broker/files", "app:secret@broker/?queue=files", "amqp:/broker"} {
		if _, err := Open(address, queue.Options{}); !errors.Is(err, ErrNoQueue) {
			t.Errorf("%q gives %v", address, err)
		}
	}
}

func TestAStoreHasOneIdentityWhateverItsCredentials(t *testing.T) {
	locate.Register(nil, remote.SFTP, remote.S3)
	for address, want := range map[string]string{
		"SFTP://app:secret@Host/in/q/":                 "sftp://app@host:22/in/q",
		"sftp://app@host:22/in/q?key_file=key":         "sftp://app@host:22/in/q",
		"s3://files/q?region=eu-west-1&timeout=5s":     "s3://files/q",
		"s3://files/q?endpoint=https://minio.example/": "s3://files/q?endpoint=https://minio.example",
	} {
		q, err := Open(address, queue.Options{})
		if err != nil || q.Description != (queue.Description{Identity: want}) || q.String() != want {
			t.Errorf("%s gives %+v, %v", address, q.Description, err)
		}
	}
}

func TestAFolderIsTheSameQueueThroughASymlink(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("queue", 0o700), os.Symlink("queue", "link")); err != nil {
		t.Fatal(err)
	}
	q, _ := Open("queue", queue.Options{})
	for address, want := range map[string]bool{"link": true, "./queue/": true, "other": false, "amqp://app:secret@broker/?queue=queue": false} {
		if other, _ := Open(address, queue.Options{}); q.Is(other) != want {
			t.Errorf("%s is the same queue: %v", address, !want)
		}
	}
}
