package main

import (
	"github.com/piecewise-mft/piecewise/internal/store/ftp"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/sftp"
)

// registerDrivers lists the stores that the command reaches, besides the local disk.
func registerDrivers() {
	locate.Register(sftp.New, remote.SFTP)
	locate.Register(ftp.New, remote.FTP, remote.FTPS)
	registerLargeDrivers()
}
