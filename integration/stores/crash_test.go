//go:build !slim

package stores_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// TestKilledOnTheWay takes one file from SFTP through RabbitMQ to S3, through
// a folder to Azure, and through a folder back to SFTP.
func TestKilledOnTheWay(t *testing.T) {
	t.Parallel()
	sftp, amazon, azure := newSite(t, testserver.SFTP(t)), newSite(t, testserver.S3(t)), newSite(t, testserver.Azure(t))
	content := files{"payroll": random(4, 40<<20)}
	sftp.put(content)

	unfinished := func() bool {
		list, err := amazon.server.S3Client().ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{
			Bucket: new(testserver.Bucket), Prefix: new(amazon.key("payroll")[1:]),
		})
		return err == nil && len(list.Uploads) > 0
	}
	moveWithKills(sftp, testbroker.Queue(t), amazon, content, unfinished)
	if unfinished() {
		t.Error("the parts of a killed upload stayed")
	}

	moveWithKills(amazon, t.TempDir(), azure, content, func() bool {
		blocks, err := azure.server.Container().NewBlockBlobClient(azure.key("payroll")[1:]).GetBlockList(t.Context(), "uncommitted", nil)
		return err == nil && len(blocks.UncommittedBlocks) > 0
	})

	temporary := func() bool {
		found, _ := filepath.Glob(sftp.server.Files + "/*/.piecewise-*")
		return len(found) > 0
	}
	if moveWithKills(azure, t.TempDir(), sftp, content, temporary); temporary() {
		t.Error("the temporary file of a killed upload stayed")
	}
}

// moveWithKills kills both agents in mid-file, and then the receiver in mid-upload.
func moveWithKills(from site, queue string, to site, content files, uploading func() bool) {
	from.Helper()
	send := []string{"send", from.url("payroll"), "--to", queue, "--count", "1MiB", "--after", "delete", "--trust-queue", "--settle", "10ms"}
	receive := []string{"receive", "--from", queue, "--into", to.url(""), "--state", "staging"}

	sender, receiver := from.start(append(send, "--rate", "4MiB")...), to.start(receive...)
	testtool.Eventually(to, "pieces are staged", func() bool { return bytesUnder(to.local("staging")) > 3<<20 })
	sender.Kill()
	receiver.Kill()
	from.wantRemote("", content)
	to.wantRemote("", files{})

	from.run(0, send...)
	receiver = to.start(receive...)
	testtool.Eventually(to, "the upload begins", func() bool { return uploading() || to.has("payroll") })
	receiver.Kill()
	if to.has("payroll") {
		to.wantRemote("", content)
	}

	to.run(0, append(receive, "--once")...)
	to.wantRemote("", content)
	from.wantRemote("", files{})
	if left := bytesUnder(to.local("staging")); left > 2<<20 {
		to.Errorf("%d bytes stayed staged", left)
	}
}

func bytesUnder(folder string) (total int64) {
	_ = filepath.Walk(folder, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil //nolint:nilerr // files come and go
	})
	return total
}
