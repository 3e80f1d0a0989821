//go:build !slim

package main

import (
	"github.com/piecewise-mft/piecewise/internal/store/bucket"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

func registerCloudDrivers() {
	locate.Register(bucket.New, remote.S3, remote.GCS, remote.Azure)
}
