//go:build !slim

package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/bucket"
	"github.com/piecewise-mft/piecewise/internal/store/hdfs"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/webhdfs"
)

func registerLargeDrivers() {
	locate.Register(bucket.New, remote.S3, remote.GCS, remote.Azure)
	locate.Register(newHDFS, remote.HDFS)
	locate.Register(webhdfs.New, remote.WebHDFS, remote.SWebHDFS)
}

// newHDFS also gives the garbage collector more room. The client allocates twice what it
// uploads, and under the usual limit collecting that would take half of the receiver's own time.
func newHDFS(ctx context.Context, address remote.Address) (store.Store, error) {
	const memoryLimit = 128 << 20
	current := debug.SetMemoryLimit(-1) // this only asks
	if os.Getenv("GOMEMLIMIT") == "" && current < memoryLimit {
		debug.SetMemoryLimit(memoryLimit)
	}
	return hdfs.New(ctx, address)
}
