package hdfs

import (
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

func (s *session) Write(key string, content io.Reader, _ int64, options store.PutOptions) error {
	name := s.home.Path(key)
	return hadoop.File{
		Create:     func(mode fs.FileMode) error { return s.create(name, mode, content) },
		SetModTime: func(milliseconds int64) error { return s.explain(s.nameNode.setModTime(name, milliseconds)) },
		SetMode:    func(mode fs.FileMode) error { return s.Chmod(key, mode) },
	}.Write(options)
}

func (s *session) create(name string, mode fs.FileMode, content io.Reader) error {
	file, err := s.client.CreateFile(name, s.defaults.Replication, s.defaults.BlockSize, mode)
	if err != nil {
		return s.explain(err)
	}
	created, err := s.client.Stat(name)
	if err != nil {
		return s.explain(err)
	}
	if statusOf(created).GetEcPolicy() != nil { // it has that from its folder
		return errErasureCoded
	}
	if err := s.writeBlocks(file, content); err != nil {
		_ = file.Abandon() // that ends its goroutines; the caller removes the file
		return s.explainTransfer(err)
	}
	return s.complete(file)
}

// writeBlocks has each block synced to the data nodes' disks. They sync only the block that is open.
func (s *session) writeBlocks(file *hdfs.FileWriter, content io.Reader) error {
	buffer := make([]byte, packetSize)
	for {
		count, err := io.CopyBuffer(file, io.LimitReader(content, s.defaults.BlockSize), buffer)
		if err != nil {
			return err
		}
		if err := file.Sync(); err != nil || count < s.defaults.BlockSize {
			return err
		}
	}
}

// complete closes a file, and waits until the data nodes have told the name node of its last block.
func (s *session) complete(file *hdfs.FileWriter) error {
	deadline := time.Now().Add(s.network.options.Timeout)
	backoff := retry.Backoff{First: time.Millisecond}
	for {
		err := file.Close()
		if !errors.Is(err, hdfs.ErrReplicating) {
			return s.explainTransfer(err)
		}
		if time.Now().After(deadline) {
			return remote.Mark(remote.ErrConnection, "the data nodes did not confirm the file's last block (?timeout= sets how long to wait)")
		}
		if err := retry.Sleep(s.network.ctx, backoff.Next()); err != nil {
			return err
		}
	}
}
