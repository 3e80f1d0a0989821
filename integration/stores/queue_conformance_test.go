//go:build !slim

package stores_test

import (
	"path"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/instore"
	"github.com/piecewise-mft/piecewise/queue/queuetest"
)

func conformAsQueue(t *testing.T, server *testserver.Server) {
	run := queuetest.RunSmall
	// Hadoop 2.7 takes so long over each upload by WebHDFS that thousands would run out of time.
	if testtool.Soak() && !strings.HasSuffix(t.Name(), "/WebHDFS") {
		run = queuetest.Run
	}
	run(t, func(t *testing.T) func(queue.Options) queue.Queue {
		return func(options queue.Options) queue.Queue {
			q, err := instore.New(server.URL(path.Join("conformance", t.Name())), options)
			if err != nil {
				t.Error(err)
			}
			return q
		}
	})
}

func TestQueueConformance(t *testing.T) {
	t.Parallel()
	servers := map[string]func(testing.TB) *testserver.Server{
		"MinIO":   testserver.S3,
		"OpenSSH": func(t testing.TB) *testserver.Server { return testserver.SFTP(t) },
	}
	if testtool.Soak() {
		servers["Azurite"] = testserver.Azure
		servers["fake-gcs-server"] = testserver.GCS
		servers["rclone"] = testserver.RcloneS3 // it ignores conditions
		servers["pyftpdlib"] = testserver.FTP
		servers["vsftpd"] = func(t testing.TB) *testserver.Server { return testserver.FTPS(t, "explicit") }
		servers["HDFS"] = func(t testing.TB) *testserver.Server { return testserver.HDFS(t).Native }
		servers["WebHDFS"] = func(t testing.TB) *testserver.Server { return testserver.HDFS(t).Web }
	}
	for name, start := range servers {
		t.Run(name, func(t *testing.T) { conformAsQueue(t, start(t)) })
	}
}
