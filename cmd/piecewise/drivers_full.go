//go:build !slim

package main

import (
	"github.com/piecewise-mft/piecewise/internal/store/bucket"
	"github.com/piecewise-mft/piecewise/internal/store/hdfs"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/webhdfs"
)

func registerLargeDrivers() {
	locate.Register(bucket.New, remote.S3, remote.GCS, remote.Azure)
	locate.Register(hdfs.New, remote.HDFS)
	locate.Register(webhdfs.New, remote.WebHDFS, remote.SWebHDFS)
}
